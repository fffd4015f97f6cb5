"""Parquet. The schema's metadata holds the format version and the notices."""

import io
from types import ModuleType

from flatstat._io.extras import require
from flatstat._reporters.export import json
from flatstat._reporters.export.tabular import SCHEMA, Tabular, typed_columns


def library(module: str = "pyarrow") -> ModuleType:
    return require(module, "parquet", "Parquet output")


def render(result: Tabular) -> bytes:
    arrow = library()
    types = {str: arrow.string(), int: arrow.int64(), float: arrow.float64(), bool: arrow.bool_()}
    chosen = {"flatstat.selection": text} if (text := json.selection(result)) else {}
    table = arrow.table(
        {column.name: arrow.array(column.values, types[column.type]) for column in typed_columns(result)},
        metadata={"flatstat.schema": str(SCHEMA), "flatstat.notices": json.notices(result), **chosen},
    )
    buffer = io.BytesIO()
    library("pyarrow.parquet").write_table(table, buffer)
    return buffer.getvalue()
