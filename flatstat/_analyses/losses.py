"""Decides whether lost data could change the verdict of a gate or a budget."""

from collections.abc import Collection, Iterable

from flatstat._model.notices import Notice

_EXCESS_CODES = ("files_overlap",)  # these losses may add calls; all others can only remove some


def find_decisive_losses(
    notices: Iterable[Notice],
    statistic: str,
    metric: str,
    fails_on_rise: bool,
    allowed_codes: Collection[str],
    may_lack_rows: bool = False,
) -> list[Notice]:
    """The losses among `notices` that could turn a passing value of `statistic` into a failing one.

    `fails_on_rise` says whether a greater value, or else a smaller one, would fail. `may_lack_rows` says that the
    limit could apply to a row that was lost whole.
    """
    is_duration = metric == "duration"
    can_only_rise = statistic == "count" or (is_duration and statistic in ("total", "max"))
    can_only_fall = is_duration and statistic == "min"
    is_immune = not may_lack_rows and (can_only_fall if fails_on_rise else can_only_rise)
    losses = (notice for notice in notices if notice.lost and notice.code not in allowed_codes)
    return [notice for notice in losses if not is_immune or notice.code in _EXCESS_CODES]


def describe_losses(limit: str, losses: Iterable[Notice]) -> str:
    codes = ",".join(sorted({notice.code for notice in losses}))
    return f"{limit} cannot be judged, as recorded data was lost (--allow-loss {codes} accepts that)"
