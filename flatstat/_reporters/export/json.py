"""Strict JSON, with one line to a row."""

import json
from collections.abc import Iterable

from flatstat._model.table import Table
from flatstat._reporters.export.tabular import SCHEMA, Tabular, selections


def render(result: Tabular) -> str:
    rows = array({column: row[column] for column in result.columns} for row in result.rows)
    chosen = f', "selection": {text}' if (text := selection(result)) else ""
    lists = result.beside_rows() if isinstance(result, Table) else {}
    more = "".join(f', "{name}": {array(items)}' for name, items in lists.items())
    return f'{{"schema": {SCHEMA}, "rows": {rows}{more}, "notices": {notices(result)}{chosen}}}\n'


def selection(result: Tabular) -> str:
    """A list of options, or for a comparison an object with each side's list. Empty if no option chose the calls."""
    chosen = selections(result)
    return json.dumps(chosen.get("", chosen)) if chosen else ""


def notices(result: Tabular) -> str:
    return array({"code": each.code, "count": each.count, "message": each.message} for each in result.notices)


def array(items: Iterable[object]) -> str:
    """A JSON array, in ASCII, that `grep` and `diff` can work on."""
    lines = ",\n  ".join(map(json.JSONEncoder(allow_nan=False).encode, items))
    return f"[\n  {lines}\n]" if lines else "[]"
