"""Short forms of long names that keep what identifies them, and never look alike."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

from flatstat._model.names import kernel_name, signature
from flatstat._reporters.terminal.screen import ELLIPSIS, cut, legible, length
from flatstat._reporters.terminal.words import Short, abridged, start_of, words

_NAMESPACE = re.compile(r"(?:\(anonymous namespace\)|<unnamed>|(?<![\w>)\]}])\w++)::(?!operator\b)")
_CAST = re.compile(r"\(\w++(?: \w++)?\)(?=-?\d)")
_FOLDERS = re.compile(r"(?<![\w./@+-])[\w./@+-]*/(?=[\w-]++\.\w++[(:]\d)")  # of a Python frame's file
_BUILT_IN = re.compile(r"^<built-in (?:method|function) (\w+).*>$")
_FILLER = re.compile(r"(?:_(?:kernel|impl|cuda)|(?:CUDA)?KernelImpl)+$")
# Words of the language, and PyTorch's and rocPRIM's adaptors, which say little about what a kernel does.
_COMMON = re.compile(
    r"[\W\d].*|.{1,3}|void|bool|char|short|long|float|double|signed|unsigned|const|true|false|lambda\d*|operator"
    r"|type|array|tuple|\w*(?:Unary|Binary)Functor|ReduceOp|func_wrapper_t|gpu_kernel_impl\w*|TensorIterator\w*"
    r"|default_config|target_arch|BFloat16|Half|unnamed|anonymous|namespace"
)
_WRAPPER = re.compile(r"\w*(?:elementwise|trampoline)\w*|[Kk]ernel\d?")
_CUTLASS = re.compile(r"Kernel\d?<(\w{20,})>")
_MAX_CLUES = 3


class _Name:
    """A name, and its ever shorter forms that still read as a whole."""

    def __init__(self, original: str) -> None:
        self.original = original
        self.full = legible(kernel_name(original))
        self.parts = signature(self.full)
        if self.parts:
            function, arguments, note, _ = self.parts
            stem, bracket, templates = function.partition("<")
            templates = bracket + _plain(templates)
            self.forms = [function + arguments + note, function + note, stem + templates + note]
            self.forms += stem + templates, _plain(stem) + templates
            self.forms[2:] = (form.replace("(anonymous namespace)::", "") for form in self.forms[2:])
            if wrapped := _CUTLASS.fullmatch(self.forms[-1]):  # its one argument is the name that people use
                self.forms[1:] = [wrapped[1]]
                self.parts = None
        else:
            self.forms = [self.full, _BUILT_IN.sub(r"<built-in \1>", _FOLDERS.sub("", self.full))]

    @cached_property
    def stem(self) -> str:
        """The function's own name."""
        return _plain(self.parts.base) if self.parts else self.forms[-1]

    @cached_property
    def stem_words(self) -> list[str]:
        return words(self.stem)

    @cached_property
    def words(self) -> list[str]:
        """What may tell this name from one like it, in order."""
        if not self.parts:
            return list(dict.fromkeys((*self.stem_words, *words(self.full))))
        text = f"{_plain(self.parts.function + self.parts.arguments)} {self.full}".replace("instance ", "#")
        identifiers = (word for word in re.findall(r"#?\w+", text) if word != self.stem)
        return list(dict.fromkeys((*self.stem_words, *identifiers)))

    @cached_property
    def operation(self) -> str:
        """The first template argument that is no commonplace. A generic kernel is known by it."""
        identifiers = re.findall(r"\w+", self.forms[-1].partition("<")[2])
        return next((word for word in identifiers if not _COMMON.fullmatch(word)), "")

    def whole(self, room: int) -> str | None:
        return next((form for form in self.forms if length(form) <= room), None)

    def cut(self, room: int, clues: Sequence[str] = ()) -> Short:
        """The name's own words as far as they fit, and then the clues: `elementwise…MulFunctor…float`."""
        inner = [clue for clue in clues if clue in self.stem_words]
        outer = [clue for clue in clues if clue not in inner]
        is_generic = bool(self.parts and self.operation and _WRAPPER.fullmatch(_trimmed(self.stem)))
        if self.parts and self.operation and all(map(_COMMON.fullmatch, outer)):
            is_needed = is_generic or length(ELLIPSIS.join(map(_trimmed, (self.stem, self.operation, *outer)))) <= room
            outer = [self.operation] * is_needed + outer
        if self.parts and set(re.findall(r"\w+", start := start_of(self.forms[-1], room))) >= {self.stem, *outer}:
            return Short(start)
        if not outer:
            return abridged(self.stem + ELLIPSIS * bool(self.parts), room, inner)
        in_order = sorted(outer, key=self.full.replace("instance ", "#").find)  # so that `show --name` finds the text
        if length(text := ELLIPSIS.join((self.stem, *in_order))) <= room:
            return Short(text)
        ending = ELLIPSIS.join(map(_trimmed, in_order))
        stem = abridged(self.stem + ELLIPSIS, max(1, room - length(ending)), inner, is_generic=is_generic)
        text = stem.text.removesuffix(ELLIPSIS) + ELLIPSIS + ending
        if stem.is_readable and length(text) <= room:
            return Short(text)
        return Short(self._squeezed(list(map(_trimmed, outer)), inner, room), is_readable=False)

    def _squeezed(self, outer: list[str], inner: list[str], room: int) -> str:
        """Where not all fits, the clues that do get two thirds of the room."""
        ending = abridged(outer[0], max(1, 2 * room // 3)).text.removeprefix(ELLIPSIS)
        for clue in outer[1:]:
            if length(longer := ending.removesuffix(ELLIPSIS) + ELLIPSIS + clue) <= 2 * room // 3:
                ending = longer
        stem = abridged(self.stem + ELLIPSIS, max(1, room - length(ending)), inner).text
        return cut(stem.removesuffix(ELLIPSIS) + ELLIPSIS + ending, room)


class Names:
    """Names that are shown together, and so must be told apart."""

    def __init__(self, names: Iterable[str]) -> None:
        self._entries = [_Name(name) for name in dict.fromkeys(names)]
        # Instances of one template differ somewhere in its arguments, and seldom at their start.
        families = _groups([entry for entry in self._entries if entry.parts], lambda entry: entry.stem)
        self._clues = {entry: clues for family in families for entry, clues in _clues(family).items()}

    def within(self, width: int) -> dict[str, Short]:
        """Maps each name to a demangled, printable form of at most `width` columns. No two forms are the same."""
        short = {}
        for entry in self._entries:
            whole = entry.whole(width)
            short[entry] = entry.cut(width, self._clues.get(entry, ())) if whole is None else Short(whole)
        for alike in _groups(self._entries, lambda entry: short[entry].text):
            for entry, clues in _clues(alike).items():
                if length(entry.forms[0]) > width:
                    short[entry] = entry.cut(width, list(dict.fromkeys(self._clues.get(entry, [])[:1] + clues)))
        _number_duplicates(short, width)
        return {entry.original: each for entry, each in short.items()}


def shorten(names: Iterable[str], width: int) -> dict[str, str]:
    """The short forms of `Names`, for a place that has no more room to offer where one is hard to read."""
    return {name: short.text for name, short in Names(names).within(width).items()}


def readable(names: Iterable[str], widths: Iterable[int]) -> dict[str, str]:
    """Each name at the least of these widths at which it can be read, or else at the greatest."""
    names, widths = dict.fromkeys(names), sorted(set(widths))
    together, chosen = Names(names), dict[str, str]()
    for width in widths:
        if len(chosen) < len(names):
            short = together.within(width).items()
            chosen = {name: each.text for name, each in short if each.is_readable or width == widths[-1]} | chosen
    return chosen


def natural_width(names: Iterable[str]) -> int:
    """The width at which no name loses more than its return type, call arguments, inner namespaces or folders.

    Names that would then look alike need their call arguments too, and failing that a number.
    """
    entries = list(map(_Name, set(names)))
    usual = {entry: entry.forms[2 if entry.parts else 1] for entry in entries}
    widths = [length(form) for form in usual.values()]
    for alike in _groups(entries, usual.__getitem__):
        forms = {entry.forms[0] for entry in alike}
        widths.append(max(map(length, forms)) + len(f" #{len(alike)}") * (len(forms) < len(alike)))
    return max(widths, default=0)


def _trimmed(word: str) -> str:
    return _FILLER.sub("", word) or word


def _plain(text: str) -> str:
    return _CAST.sub("", _NAMESPACE.sub("", text)).replace(" >", ">")


def _groups(entries: list[_Name], key: Callable[[_Name], str]) -> list[list[_Name]]:
    """The sets of two or more entries that share a key."""
    groups = defaultdict(list)
    for entry in entries:
        groups[key(entry)].append(entry)
    return [group for group in groups.values() if len(group) > 1]


def _clues(group: list[_Name]) -> dict[_Name, list[str]]:
    """For each name, a few of its words that together set it apart from the others, the most telling first."""
    holders = defaultdict(set)
    for entry in group:
        for word in entry.words:
            holders[word].add(entry)
    everyone = set(group)
    clues: dict[_Name, list[str]] = {}
    for entry in group:
        rivals, clues[entry] = everyone, []
        for word in sorted(entry.words, key=lambda word: (_dullness(word), len(holders[word]))):
            if len(rivals) == 1 or len(clues[entry]) == _MAX_CLUES:
                break
            remaining = holders[word] if rivals is everyone else rivals & holders[word]
            if len(remaining) < len(rivals):
                rivals = remaining
                clues[entry].append(word)
    return clues


def _dullness(word: str) -> int:
    """A commonplace such as `float` tells less than a name, but more than a lambda's number."""
    return bool(_COMMON.fullmatch(word)) + word.startswith("#")


def _number_duplicates(short: dict[_Name, Short], room: int) -> None:
    """Appends ` #1`, ` #2` and so on to short forms that still look the same, as a last resort."""
    spellings = defaultdict(list)
    for entry, each in short.items():
        spellings[_look(each.text)].append(entry.full)
    differ = {look for look, names in spellings.items() if len(set(names)) > 1}
    numbers: Counter[str] = Counter()
    taken = set(spellings)
    for entry, (text, is_readable) in short.items():
        look = _look(text)
        while len(spellings[look]) > 1 and _look(short[entry].text) in taken:
            numbers[look] += 1
            mark = f" #{numbers[look]}"
            narrowed = abridged(text, max(1, room - len(mark)))
            short[entry] = Short(narrowed.text + mark, is_readable and narrowed.is_readable and look not in differ)
        taken.add(_look(short[entry].text))


def _look(text: str) -> str:
    return unicodedata.normalize("NFC", text.replace(ELLIPSIS, "~"))
