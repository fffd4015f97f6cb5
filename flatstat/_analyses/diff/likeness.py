"""Whether the runs of a comparison are alike: chosen by the same options, and made of as many recordings."""

import re
from collections.abc import Iterator, Sequence

from flatstat._model.notices import Notices, Topic
from flatstat._model.profile import FlatProfile

SHARED_TRACES = Topic(
    "runs_overlap", "{n} {run shares|runs share} traces with another of the same side, which hides drift between runs"
)
_WORDS = re.compile(r"(?:--(?:kind|category) \S+ ?)+")


def note_differences(base: Sequence[FlatProfile], new: Sequence[FlatProfile], notices: Notices) -> tuple[str, ...]:
    """Adds a notice for each way in which the runs differ, and gives a short sentence on each for the verdict."""
    runs, caveats = labelled(base, new), []
    choices = {label: _choice(run) for label, run in runs.items()}
    first, *_ = choices
    # The sides come first, since runs of one side that differ must differ from the other side too.
    if other := next((label for label in reversed(choices) if choices[label] != choices[first]), None):
        one, two = (" ".join(runs[label].selection) or "no such option" for label in (first, other))
        # Text from a summary goes in as an example, where no brace is taken for part of the template.
        topic = Topic("chosen_differently", "the calls were chosen differently, which alone can change the rows")
        notices.add(topic, 1, f"{first} with {one}, but {other} with {two}")
        caveats.append("The calls were chosen differently.")
    if pair := unequal(runs):
        remedy = "counts and totals differ for that reason alone; give repeated runs to --base or --new"
        notices.add(Topic("unequal_pools", f"{contrast(runs, *pair)}, so {remedy}"))
        caveats.append("The runs pool unequal numbers of recordings or ranks.")
    for side in base, new:
        seen: set[str] = set()
        for run in side:
            notices.add(SHARED_TRACES, bool(run.origin.sources & seen), run.title)
            seen |= run.origin.sources
    return tuple(caveats)


def selection_of(runs: Sequence[FlatProfile]) -> tuple[str, ...]:
    """The options that chose the calls of any of these runs."""
    return tuple(dict.fromkeys(text for run in runs for text in run.selection))


def labelled(base: Sequence[FlatProfile], new: Sequence[FlatProfile]) -> dict[str, FlatProfile]:
    """All runs in order, by what a message calls them."""

    def of_side(runs: Sequence[FlatProfile], whole: str, word: str) -> Iterator[tuple[str, FlatProfile]]:
        return ((whole if len(runs) == 1 else f"{word} run {number}", run) for number, run in enumerate(runs, 1))

    return dict([*of_side(base, "the base", "base"), *of_side(new, "the new side", "new")])


def unequal(runs: dict[str, FlatProfile], on_purpose: frozenset[str] = frozenset()) -> tuple[str, str] | None:
    """A run that adds up more than another, and that other. Those labelled `on_purpose` may add up more."""
    pairs = ((one, other) for one in runs if one not in on_purpose for other in runs)
    return next((pair for pair in pairs if _adds_up_more(runs[pair[0]], runs[pair[1]])), None)


def contrast(runs: dict[str, FlatProfile], larger: str, smaller: str) -> str:
    """As in `the base pools 9 recordings, and the new side 1`."""
    one, other = runs[larger].origin, runs[smaller].origin
    if one.recordings > other.recordings:
        return f"{larger} pools {one.recordings:,} recordings, and {smaller} {other.recordings:,}"
    return (
        f"{larger} pools {one.recordings:,} recordings of {one.ranks:,} {'rank' if one.ranks == 1 else 'ranks'},"
        f" and {smaller} {other.recordings:,} of {other.ranks:,}"
    )


def _adds_up_more(run: FlatProfile, than: FlatProfile) -> bool:
    one, other = run.origin, than.origin
    if "file" in run.keys or not (run.rows and than.rows):  # a run without calls has a failure of its own
        return False
    # One recording can be several files, and an older summary tells only how many files it was made from.
    is_guess = one.has_older_summary or other.has_older_summary
    if is_guess and (len(one.sources), one.ranks) == (len(other.sources), other.ranks):
        return False
    if "rank" in run.keys:  # a row adds up only the recordings of its own rank
        return one.recordings * other.ranks > other.recordings * one.ranks
    if "workload" in run.keys:
        return one.recordings * other.workloads > other.recordings * one.workloads
    return one.recordings > other.recordings or one.ranks > other.ranks


def _choice(run: FlatProfile) -> set[object]:
    """A run's selection without what makes no difference. Workloads are meant to differ."""
    texts = [text for text in run.selection if not text.startswith("--workload ")]
    choice: set[object] = {text for text in texts if not _WORDS.fullmatch(text)}
    for flag in "--kind", "--category":  # a summary of two kinds that is narrowed to one has that one
        lists = [set(text.lower().split()[1::2]) for text in texts if text.startswith(flag) and text not in choice]
        if lists:
            choice.add((flag, frozenset(set.intersection(*lists))))
    return choice
