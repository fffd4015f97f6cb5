"""Changes the keys of a finished profile, without reading the calls again."""

import copy
import dataclasses
from collections.abc import Callable

from flatstat._analyses.rows import table_of
from flatstat._model.notices import Notices
from flatstat._model.options import Options
from flatstat._model.profile import IMBALANCE_COLUMNS, Detail, FlatProfile, Row
from flatstat._query.rows import RowKey
from flatstat._query.summary import Summary


def regrouped(
    table: FlatProfile, summary: Summary, options: Options, change: Callable[[RowKey], RowKey]
) -> FlatProfile:
    """The table with the rows that `change` makes of the summary behind it. The others stay as they are.

    A row that has changed has the percentiles of its sketch, with their `error`, and neither totals by rank nor a link.
    """

    def identity(row: Row, detail: Detail) -> tuple[object, ...]:
        return row["unit"], detail.path, *(row[key] for key in table.keys)

    merged = copy.copy(summary)
    merged.regroup(map(change, summary.keys))
    fresh = table_of(merged, options, Notices(), None)
    known = {identity(*pair): pair for pair in zip(table.rows, table.details, strict=True)}
    rows, details = [], []
    for row, detail in zip(fresh.rows, fresh.details, strict=True):
        same = known.get(identity(row, detail))
        if not same or same[0]["count"] != row["count"]:
            cells = {name: None if name in IMBALANCE_COLUMNS else row.get(name) for name in table.columns}
            same = cells, detail._replace(rank_totals=None)
        rows.append(same[0])
        details.append(same[1])
    return dataclasses.replace(table, rows=rows, details=details, save=None)
