"""What a saved summary has already settled, and whether it fits the other inputs and the options."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from flatstat._model.errors import FlatstatError
from flatstat._model.options import flag
from flatstat._query.filters import FILTERS, Selection

SKETCH_SIZES = {"default": 4096, "tdigest": 1000}
MIN_SKETCH_SIZE, MAX_SKETCH_SIZE = 8, 1 << 24
_EARLIER = " before renaming"


class Settings(NamedTuple):
    """The options that decide what a summary holds, and that cannot be changed freely afterwards."""

    by: tuple[str, ...]
    metric: str
    sketch: str
    sketch_size: int
    max_names: int


class Saved(NamedTuple):
    settings: Settings
    selection: tuple[str, ...]  # the filters that chose its calls, as `Selection.described` gives them
    ranks: list[int | None]
    sources: list[str]  # the fingerprints of its traces
    recordings: int | None = None  # how many it adds up; an older summary does not say
    contents: Sequence[str] = ()  # a hash of the content of each trace, if that is known for all
    heads: Sequence[str] = ()  # and one of its first bytes


def inherited(summaries: Sequence[Saved], given: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that were given, and for the others the most that all summaries allow."""
    if not summaries:
        return dict(given)
    first, *_ = every = [saved.settings for saved in summaries]
    shared = tuple(key for key in first.by if all(key in settings.by for settings in every))
    least = {name: min(getattr(settings, name) for settings in every) for name in ("sketch_size", "max_names")}
    if given.get("sketch", first.sketch) != first.sketch:
        del least["sketch_size"]
    return {"by": shared or first.by, "metric": first.metric, "sketch": first.sketch, **least, **given}


def pending(selection: Selection, saved: Saved) -> Selection:
    """The filters that remain to be applied to the summary's rows."""
    earlier = _earlier_filters(selection, saved)
    return selection.without(
        name
        for name, text in selection.described().items()
        if text in earlier or (text + _EARLIER in earlier and not FILTERS[name].key)
    )


def _earlier_filters(selection: Selection, saved: Saved) -> set[str]:
    """The summary's own filters. If names change now, those that went by name no longer say what they said."""
    described = selection.described()
    if all(described[name] in saved.selection for name in described.keys() & {"rename", "names"}):
        return set(saved.selection)
    flags = tuple(f"{flag(name)} " for name, each in FILTERS.items() if each.reads_names)
    return {text + _EARLIER * (text.startswith(flags) and not text.endswith(_EARLIER)) for text in saved.selection}


def common_filters(inputs: Mapping[str, Saved | None], selection: Selection) -> tuple[str, ...]:
    """All filters that will have chosen the calls. They must be the same for each input, which is given by name."""
    chosen = {
        name: {*_earlier_filters(selection, saved), *pending(selection, saved).described().values()}
        if saved
        else set(selection.described().values())
        for name, saved in inputs.items()
    }
    (first, filters), *others = chosen.items()
    for name, other in others:
        if other != filters:
            raise FlatstatError(
                f"{first} and {name} cannot be merged: their calls were chosen differently "
                f"({', '.join(sorted(filters ^ other))})"
            )
    return tuple(sorted(filters))


def check(name: str, saved: Saved, wanted: Settings, selection: Selection, is_linked: bool) -> None:
    """Refuses a summary that does not hold what is wanted of it."""
    own = saved.settings
    for option in ("metric", "sketch"):
        if (held := getattr(own, option)) != (asked := getattr(wanted, option)):
            raise FlatstatError(
                f"{name}: was saved with --{option} {held}, so it cannot be used with --{option} {asked}"
            )
    if own.sketch_size < wanted.sketch_size:
        raise FlatstatError(f"{name}: was saved with --sketch-size {own.sketch_size}, which cannot be made larger")
    needed = {key: f"--by {key}" for key in wanted.by}
    for option, text in pending(selection, saved).described().items():
        if not FILTERS[option].key:
            raise FlatstatError(f"{name}: a summary holds no single calls, so {text} must be given when it is saved")
        if not (option == "workload" and is_linked):  # it may be meant for the linked database alone
            needed[FILTERS[option].key] = text
    known = {*own.by, "kind", "component", *["rank"] * (len(saved.ranks) == 1)}
    for key, text in needed.items():
        if key not in known:
            raise FlatstatError(f"{name}: was saved with --by {','.join(own.by)}, and {text} needs the key {key}")
