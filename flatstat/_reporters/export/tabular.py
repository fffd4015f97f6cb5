"""A result as typed columns, which the machine formats and DataFrames are made from."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from flatstat._model.comparison import FlatComparison
from flatstat._model.notices import Notice
from flatstat._model.schema import Schema
from flatstat._model.table import ColumnRows

if TYPE_CHECKING:
    import pandas as pd

SCHEMA = 1  # of the JSON, Parquet and SQLite outputs

_DTYPES = {str: "str", int: "int64", float: "float64", bool: "bool"}
# With gaps, integers are nullable so that they stay exact. Text is left to pandas, as version 2 would write "None".
_DTYPES_WITH_GAPS = {str: None, int: "Int64", float: "float64", bool: "boolean"}


class Tabular(Protocol):
    """A profile, a comparison or a `Table`. A value is a str, int, float, bool or None."""

    @property
    def keys(self) -> Sequence[str]: ...
    @property
    def columns(self) -> Sequence[str]: ...
    @property
    def rows(self) -> Sequence[Mapping[str, Any]]: ...
    @property
    def notices(self) -> Sequence[Notice]: ...
    @property
    def input_paths(self) -> Sequence[str]: ...
    @property
    def schema(self) -> Schema: ...


class Column(NamedTuple):
    """Values that are all None or of one type: str, int (within 64 bits), float or bool."""

    name: str
    type: type
    values: list[Any]


def typed_columns(result: Tabular) -> list[Column]:
    """The result by columns, with the types of its schema. A sum beyond int64, 292 years, makes its column float."""
    columns = []
    for name, column_type in result.schema.items():
        rows = result.rows
        values = rows.column(name) if isinstance(rows, ColumnRows) else [row[name] for row in rows]
        if column_type is int and any(not -(2**63) <= value < 2**63 for value in values if value):
            column_type = float
        convert = valid_text if column_type is str else column_type
        columns.append(Column(name, column_type, [None if value is None else convert(value) for value in values]))
    return columns


def to_dataframe(result: Tabular) -> "pd.DataFrame":
    import pandas as pd

    series = {}
    for column in typed_columns(result):
        dtypes = _DTYPES_WITH_GAPS if None in column.values else _DTYPES
        series[column.name] = pd.Series(column.values, dtype=dtypes[column.type])
    return pd.DataFrame(series)


def selections(result: Tabular) -> dict[str, Sequence[str]]:
    """The options that chose the calls: under `base` and `new` for a comparison, else under an empty key."""
    if isinstance(result, FlatComparison):
        return dict(zip(("base", "new"), result.selections, strict=True)) if any(result.selections) else {}
    return {"": own} if (own := getattr(result, "selection", ())) else {}


def valid_text(value: object) -> str:
    """Text that UTF-8 can hold. The stray bytes of a file's name become escapes."""
    return str(value).encode(errors="backslashreplace").decode()
