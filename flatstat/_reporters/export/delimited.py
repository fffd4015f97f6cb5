"""CSV and TSV."""

import re
from collections.abc import Iterable, Sequence

from flatstat._model.names import printable
from flatstat._reporters.export.tabular import Tabular

# A negative number is no formula, and may be the value of an argument.
_FORMULA = re.compile(r"[\t\r]|\s*+(?!-\d+(?:\.\d+)?\Z)[-=+@]")
# Any separator that a spreadsheet may split at, since a formula could follow it. The csv module cannot be told
# to quote these, and before Python 3.13 it leaves a carriage return bare.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def render(result: Tabular, separator: str = ",", *, on_terminal: bool = False) -> str:
    records = ([row[column] for column in result.columns] for row in result.rows)
    return lines([result.columns, *records], separator, on_terminal=on_terminal)


def lines(
    records: Iterable[Sequence[object]], separator: str = ",", *, on_terminal: bool, quote_all_text: bool = False
) -> str:
    """One line a record."""
    fields = ((field(value, on_terminal, quote_all_text) for value in record) for record in records)
    return "".join(separator.join(record) + "\n" for record in fields)


def field(value: object, on_terminal: bool, quote_all_text: bool = False) -> str:
    """None is an empty field, and floats keep every digit."""
    if not isinstance(value, str):
        return "" if value is None else str(value).lower()
    text = printable(value) if on_terminal else value
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if quote_all_text or _NEEDS_QUOTES.search(text) else text
