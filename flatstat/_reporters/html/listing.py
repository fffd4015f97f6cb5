"""The rows of any table as they are, which is the view of a table that has no better one."""

from flatstat._model.table import Table
from flatstat._reporters.html.view import Json, View, plain

_MOST_ROWS = 2000


def of_table(table: Table) -> View:
    return View("listing", "Rows", "listing", content(table))


def content(table: Table) -> Json:
    rows = [plain([row[name] for name in table.columns]) for row in table.rows[:_MOST_ROWS]]
    return {"columns": plain(table.columns), "rows": rows, "leftOut": len(table.rows) - len(rows)}
