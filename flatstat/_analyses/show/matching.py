"""Which rows a `--name` stands for."""

import difflib
import functools
import re
from collections.abc import Callable, Iterator

from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.names import STEP_ROWS, base_name, demangle, kernel_name
from flatstat._model.profile import FlatProfile
from flatstat._reporters.terminal.screen import ELLIPSIS
from flatstat._reporters.terminal.shorten import shorten

_SUGGESTIONS = 3
_CANDIDATES = 2000  # names among which suggestions are sought


def find(profile: FlatProfile, pattern: str) -> list[int]:
    """The indices of the rows that match best: by their whole name, else as a regular expression, else as text."""
    names = dict.fromkeys(row["name"] for row in profile.rows)
    name, _, category = pattern.removesuffix("]").rpartition(" [")
    if name and pattern not in names:  # a table adds the category where two rows have one name
        rows = [index for index, row in enumerate(profile.rows) if row.get("category") == category]
        if alike := [index for index in rows if demangle(profile.rows[index]["name"]) == name]:
            return alike
    possible = list(filter(Matcher(pattern), names))
    for matches in _tests(pattern):
        if found := set(filter(matches, possible)):
            return [index for index, row in enumerate(profile.rows) if row["name"] in found]
    try:
        re.compile(pattern)
    except re.error as error:
        raise UsageError(f"--name '{pattern}' is in no name, and is not a regular expression: {error}") from error
    raise FlatstatError(
        f"no name in {profile.title or 'the input'} matches '{pattern}'; {_advice(list(names), pattern)}"
    )


class Matcher:
    """Tells whether `find` could give a name, whatever the other names are. It can be sent to a worker."""

    def __init__(self, pattern: str) -> None:
        self._pattern, self._bare = pattern, pattern.removesuffix("]").rpartition(" [")[0]
        # However a plain word is matched, it stands in the name, unless that is mangled. This rules out most at once.
        self._word = max(pattern.split(":"), key=len) if re.fullmatch(r"[\w:]+", pattern) else ""

    def __call__(self, name: str) -> bool:
        if self._word not in name and "_Z" not in name:
            return False
        if self._bare and demangle(name) == self._bare:
            return True
        return any(matches(name) for matches in _tests(self._pattern))


def is_numbered_step(pattern: str) -> bool:
    """Whether the pattern is meant for steps by their numbers, which must then keep their own rows."""
    return "#" in pattern and not any(matches(name) for name in STEP_ROWS for matches in _tests(pattern))


@functools.lru_cache(maxsize=8)
def _tests(pattern: str) -> tuple[Callable[[str], object], ...]:
    return tuple(_each_test(pattern))


def _each_test(pattern: str) -> Iterator[Callable[[str], object]]:
    yield lambda name: name == pattern
    yield lambda name: pattern in (kernel_name(name), demangle(name))
    yield lambda name: f"::{base_name(name)}".endswith(f"::{pattern}")
    # A name pasted from a table is no regular expression, however many brackets and bars it has.
    if ELLIPSIS not in pattern and (expression := _expression(pattern)):
        yield lambda name: expression.search(name) or expression.search(demangle(name))
    pieces = pattern.split(ELLIPSIS)
    if len(pieces) > 1:
        yield lambda name: name.startswith(pieces[0]) and name.endswith(pieces[-1]) and _holds_in_order(name, pieces)
    yield lambda name: _holds_in_order(demangle(name), pieces)
    if "<" in pattern or ELLIPSIS in pattern:  # a table also drops namespaces and casts
        words = re.findall(r"\w+", pattern)
        yield lambda name: words and _holds_in_order(demangle(name), words)


def _expression(pattern: str) -> re.Pattern[str] | None:
    try:
        return re.compile(pattern)
    except re.error:
        return None


def _holds_in_order(name: str, pieces: list[str]) -> bool:
    """A piece that is a number must stand whole: `f…8` is `f<8>`, and not `f<128>`."""
    if len(pieces) == 1:
        return pieces[0] in name
    position = 0
    for piece in pieces:
        is_number = piece.isdigit()
        found = re.compile(rf"(?<!\d){piece}(?!\d)" if is_number else re.escape(piece)).search(name, position)
        if not found:
            return False
        position = found.end()
    return True


def _advice(names: list[str], pattern: str) -> str:
    if not names:
        return "it has no calls"
    known = {base_name(name).rpartition("::")[2][:100].lower(): name for name in reversed(names[:_CANDIDATES])}
    close = [name for word, name in reversed(known.items()) if pattern.lower() in word]
    close = close or [known[word] for word in difflib.get_close_matches(pattern.lower(), known, _SUGGESTIONS)]
    listed = ", ".join(shorten((close or names)[:_SUGGESTIONS], 32).values())
    return f"did you mean {listed}?" if close else f"the first names are {listed}"
