"""A Markdown table, as GitHub and GitLab render it."""

import re

from flatstat._model.names import printable
from flatstat._reporters.export.tabular import Tabular, typed_columns

_PLAIN = re.compile(r"(?!www\.)(?>(?:[^\W_]|(?<=[^\W_])(?:[_ ,.+-]|::)(?=[^\W_]))*)")


def render(result: Tabular) -> str:
    rules = [":--" if column.type is str else "--:" for column in typed_columns(result)]
    records = [map(_cell, result.columns), rules]
    records += ([_cell(row[column]) for column in result.columns] for row in result.rows)
    return "".join(f"| {' | '.join(record)} |\n" for record in records)


def _cell(value: object) -> str:
    if isinstance(value, str):
        return literal(printable(value))
    return "" if value is None else str(value).lower()


def literal(text: str, in_table: bool = True) -> str:
    """A code span keeps markup, HTML, links and @mentions as text. Words and numbers need none."""
    if _PLAIN.fullmatch(text):
        return text
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    margin = " " if text.strip() and (text[0] in "` " or text[-1] in "` ") else ""
    return fence + margin + (text.replace("|", r"\|") if in_table else text) + margin + fence
