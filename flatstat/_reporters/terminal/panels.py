"""Which columns the terminal table shows at a given width. What must be shown and does not fit goes below."""

from collections.abc import Sequence
from typing import NamedTuple

from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.profile import IMBALANCE_COLUMNS, FlatProfile, percentile_column
from flatstat._reporters.terminal import cells, layout, screen
from flatstat._reporters.terminal.cells import HISTOGRAM, NUMBER
from flatstat._reporters.terminal.layout import ANY, Column, Widths, Wishes

_STATISTICS = ("count", "total", "self", "outer_total", "percent", "mean", "std", "min")
_LINKED = ("link", "workload", "kernel_uuid", "db_count", "db_p50", "gflops", "ai_l1", "ai_l2", "ai_hbm")
_HOT = ("hot_source", "hot_stall")

_LEAST_NAME = 14
_LEAST_KEY = 13
_LEAST_NUMBERS = 46  # the room for a count, a total and five percentiles
_KEYS = "*"  # in a wish, stands for every key that is shown

# These wishes add to the columns that must be shown, in order, while there is room. Columns stand one space apart
# until all wishes fit with two spaces between them, and only then are the `_EXTRAS` considered.
_MAIN = (("mean", ANY), (_KEYS, 20), ("percent", ANY), (HISTOGRAM, ANY), (_KEYS, 28), ("self", ANY))
_MAIN_EXTRAS = (
    *(("max", ANY), ("std", ANY), ("min", ANY), (_KEYS, 48), ("outer_total", ANY)),
    *(("category", 24), (_KEYS, 64)),
)
_MOMENTS = ((_KEYS, 20), ("self", ANY), ("percent", ANY), (_KEYS, 28))
_RANKS = ((_KEYS, 20), ("ranks", ANY), (_KEYS, 28))
_LINK = ((_KEYS, 20), ("gflops", ANY), ("ai_hbm", ANY), ("db_p50", ANY), ("hot_source", 18), ("hot_stall", 14))
_LINK_EXTRAS = (
    *((_KEYS, 28), ("db_count", ANY), ("ai_l2", ANY), ("ai_l1", ANY), ("workload", 16)),
    *(("hot_source", 32), ("hot_stall", 32), (_KEYS, 48), ("kernel_uuid", ANY)),
)


class Panel(NamedTuple):
    """One table: some columns of some rows."""

    caption: str  # empty for the first table
    header: str
    lines: dict[int, list[str]]  # by the index of the profile's row
    columns: frozenset[str]


class _Plan(NamedTuple):
    caption: str
    rows: list[int]
    needed: list[str]
    wishes: Wishes = ()
    extras: Wishes = ()


def panels(profile: FlatProfile, rows: list[int], width: int, color: bool) -> list[Panel]:
    """The tables for these rows: the statistics, then any on ranks and on linked kernels."""
    # These keys need no column: the component is in a section's title, and the category is added to names that clash.
    implied = ("component", "category") if "name" in profile.keys else ("component",)
    keys = [key for key in profile.keys if key not in implied] or list(profile.keys)
    plans = [*_statistics(profile, rows), *_ranks(profile, rows), *_link(profile, rows)]
    columns = cells.key_columns(profile, rows)
    if len(keys) > 1 and sum(columns[key].granted(_LEAST_KEY) + 1 for key in keys) > width - _LEAST_NUMBERS:
        # The keys would crowd out the numbers, so rows are numbered, and the keys get a table of their own.
        plans.insert(1, _Plan("keys", rows, keys[1:]))
        keys = [NUMBER, keys[0]]
    positions = {index: position for position, index in enumerate(rows)}
    drawn = []
    for plan in plans:
        chosen = [positions[index] for index in plan.rows]
        own = {key: each._replace(cells=[each.cells[i] for i in chosen]) for key, each in columns.items()}
        drawn += _fit(profile, plan, own, keys, width, color)
    return drawn


def _statistics(profile: FlatProfile, rows: list[int]) -> list[_Plan]:
    percentiles = [percentile_column(percentile) for percentile in profile.percentiles]
    needed = ["count", "total", *([profile.sort] if profile.sort in (*_STATISTICS, "max") else [])]
    recorded = [index for index in rows if any(profile.rows[index][name] is not None for name in percentiles)]
    if len(recorded) == len(rows):
        return [_Plan("", rows, [*needed, *percentiles], _MAIN, _MAIN_EXTRAS)]
    # For rows without percentiles, the moments are all there is.
    needed += [name for name in ("mean", "std", "min", "max") if _has(profile, rows, name)]
    if not recorded:
        return [_Plan("", rows, [*needed, *percentiles], _MOMENTS, _MAIN_EXTRAS)]
    return [
        _Plan("", rows, needed, _MOMENTS, _MAIN_EXTRAS),
        _Plan("percentiles", recorded, ["count", *percentiles], ((_KEYS, 28), (HISTOGRAM, ANY))),
    ]


def _ranks(profile: FlatProfile, rows: list[int]) -> list[_Plan]:
    needed = [name for name in IMBALANCE_COLUMNS if name != "ranks"]
    return [_Plan("total per rank", rows, needed, _RANKS)] if "imbalance" in profile.columns else []


def _link(profile: FlatProfile, rows: list[int]) -> list[_Plan]:
    rows = [index for index in rows if profile.rows[index].get("link") and profile.details[index].kinds & DEVICE_KINDS]
    needed = [name for name in profile.columns if name == "link" or name.startswith("db:")]
    needed += [profile.sort] if profile.sort in _LINKED + _HOT and profile.sort not in profile.keys else []
    return [_Plan("in the analysis database", rows, needed, _LINK, _LINK_EXTRAS)] if rows else []


def _has(profile: FlatProfile, rows: list[int], name: str) -> bool:
    """Whether a column is worth its room: it has values, and does not just repeat the total."""
    repeats = "total" if name in ("self", "outer_total") else ""
    return any(profile.rows[index].get(name) not in (None, profile.rows[index].get(repeats)) for index in rows)


def _fit(
    profile: FlatProfile, plan: _Plan, labels: dict[str, Column], keys: list[str], width: int, color: bool
) -> list[Panel]:
    columns = _columns(profile, plan, labels, keys, width)
    least = {key: columns[key].granted(_LEAST_NAME if key == "name" else _LEAST_KEY) for key in keys}
    needed = [name for name in columns if name in plan.needed and name not in keys]
    wishes, extras = _for_keys(plan.wishes, keys), _for_keys(plan.extras, keys)

    roomy = layout.grant(columns, layout.bands(columns, least, needed, ANY, 2)[0], wishes, ANY, 2)
    if layout.used(roomy, 2) <= width:
        gap, tables = 2, [layout.grant(columns, roomy, extras, width, 2)]
    else:
        columns |= _percentiles(profile, plan, tight=True)
        gap, tables = _tight(columns, least, needed, wishes, width)
    if len(tables) == 1:
        growth = [(key, room) for room in (20, 28, 48, 64, ANY) for key in keys]
        tables = [layout.grant(columns, tables[0], growth, width, gap)]
    drawn: list[Panel] = []
    for table in tables:
        [header], *lines = layout.draw_rows(columns, table, gap, color, width)
        caption = ", ".join(filter(None, (plan.caption, "continued" if drawn else "")))
        drawn.append(Panel(caption, header, dict(zip(plan.rows, lines, strict=True)), frozenset(table)))
    return drawn


def _tight(
    columns: dict[str, Column], keys: Widths, needed: list[str], wishes: Wishes, width: int
) -> tuple[int, list[Widths]]:
    """The gap and the tables, where not everything fits with room to spare."""
    tables = layout.bands(columns, keys, needed, width, 1)
    if len(tables) == 1:
        table = layout.grant(columns, tables[0], wishes, width, 1)
        return 2 if layout.used(table, 2) <= width else 1, [table]
    # Once a second table is needed anyway, there is room for names that can be read, and for the mean.
    keys = layout.grant(columns, keys, [(key, 22) for key in keys], max(width // 3, layout.used(keys, 1)), 1)
    needed = [name for name in columns if name in needed or name in ("percent", "mean")]
    close, apart = (layout.bands(columns, keys, needed, width, gap) for gap in (1, 2))
    return (2, apart) if len(apart) == len(close) else (1, close)


def _for_keys(wishes: Wishes, keys: Sequence[str]) -> Wishes:
    return [(each, width) for name, width in wishes for each in (keys if name == _KEYS else [name])]


def _columns(
    profile: FlatProfile, plan: _Plan, labels: dict[str, Column], keys: list[str], width: int
) -> dict[str, Column]:
    """Every column that the plan could show, in the order of display. `labels` has those of the keys."""
    rows = [profile.rows[index] for index in plan.rows]
    wished = {name for name, _ in (*plan.wishes, *plan.extras)}
    percentiles = _percentiles(profile, plan, tight=False)
    columns = {}
    for name in (NUMBER, *profile.columns):
        if name in keys or (name == "category" and name in wished and any(row[name] for row in rows)):
            columns[name] = labels[name]
        elif name in labels:
            if name in plan.needed:
                columns[name] = _within(labels[name], max(_LEAST_KEY, (width - 32) // len(plan.needed)))
        elif name in percentiles:
            columns[name] = percentiles[name]
        elif name in plan.needed or (name in wished and _has(profile, plan.rows, name)):
            column = cells.value_column(name, rows, profile)
            columns[name] = _within(column, width // 3)
    if HISTOGRAM in wished and (bars := cells.histogram_column(rows, [profile.details[i] for i in plan.rows])):
        columns[HISTOGRAM] = bars
    return columns


def _within(column: Column, room: int) -> Column:
    """Cuts a long header, such as a metric's name, so that the column fits beside the keys."""
    if column.flexible:
        return column._replace(width=min(column.width, room))
    return layout.fixed(screen.cut(column.header, room), column.cells)


def _percentiles(profile: FlatProfile, plan: _Plan, *, tight: bool) -> dict[str, Column]:
    rows = [profile.rows[index] for index in plan.rows]
    wanted = [percentile for percentile in profile.percentiles if percentile_column(percentile) in plan.needed]
    return {percentile_column(each): cells.percentile_cells(each, rows, profile, tight=tight) for each in wanted}
