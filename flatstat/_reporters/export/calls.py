"""Writes single calls piece by piece, so that memory does not grow with their number."""

import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from flatstat._io.files import replaced
from flatstat._model.arrays import objects
from flatstat._model.calls import Labelled, Numbers, Piece, Types
from flatstat._model.errors import UsageError
from flatstat._model.notices import Notices
from flatstat._reporters import outputs
from flatstat._reporters.export import delimited, parquet
from flatstat._reporters.export.json import array
from flatstat._reporters.export.tabular import SCHEMA, valid_text
from flatstat._reporters.terminal import screen

FORMATS = ("csv", "tsv", "jsonl", "json", "parquet")
_ROW_GROUP = 1 << 17  # calls
_LINES = 1 << 12  # that are made at once; kernels' names can be a kilobyte long

Write = Callable[[bytes], object]


def choose(format: str | None, path: str | None) -> str:
    """The format asked for, or else that of the file's extension. Fails now if it could not be written later."""
    extension = os.path.splitext(path or "")[1].lower().replace("ndjson", "jsonl")
    chosen = format.lower() if format else extension[1:] or "csv"
    if format and chosen not in FORMATS:
        raise UsageError(f"calls cannot be written as {format}; choose from {', '.join(FORMATS)}")
    if chosen not in FORMATS:
        known = ", ".join(f".{each}" for each in FORMATS)
        raise UsageError(f"cannot tell a format from the name {path}: end it in one of {known}, or give --format")
    outputs.choose("json" if chosen == "jsonl" else chosen, path)
    return chosen


def write(pieces: Iterable[Piece], types: Types, notices: Notices, format: str, path: str | None) -> None:
    """A file appears only once it is complete. Standard output gets each piece as it comes."""
    if path is None or path == "-":
        return _write(screen.write_bytes, pieces, types, notices, format, sys.stdout.isatty())
    with replaced(path) as temporary, temporary.open("wb") as file:
        return _write(file.write, pieces, types, notices, format, False)


def _write(put: Write, pieces: Iterable[Piece], types: Types, notices: Notices, format: str, on_terminal: bool) -> None:
    if format == "parquet":
        return _parquet(put, pieces, types)
    if format in ("csv", "tsv"):
        texts = _delimited(pieces, types, "," if format == "csv" else "\t", on_terminal)
    else:
        texts = _json(pieces, notices) if format == "json" else ("\n".join(lines) + "\n" for lines in _objects(pieces))
    for text in texts:
        put(text.encode(errors="backslashreplace"))
    return None


def _cells(column: Labelled | Numbers, spell: Callable[[Any], str], before: str = "") -> list[str]:
    if isinstance(column, Labelled):
        return list(objects([before + spell(label) for label in column.labels])[column.groups])
    cells = [f"{before}{value!r}" for value in column.values.tolist()]
    if column.present is not None:
        absent = before + spell(None)
        return [cell if is_there else absent for cell, is_there in zip(cells, column.present.tolist(), strict=True)]
    return cells


def _joined(columns: list[list[str]], separator: str) -> Iterator[Iterator[str]]:
    for first in range(0, len(columns[0]), _LINES):
        yield map(separator.join, zip(*(cells[first : first + _LINES] for cells in columns), strict=True))


def _delimited(pieces: Iterable[Piece], types: Types, separator: str, on_terminal: bool) -> Iterator[str]:
    def spell(value: object) -> str:  # an empty line would be no record to a reader
        return delimited.field(value, on_terminal) or '""' * (len(types) == 1)

    header = separator.join(map(spell, types)) + "\n"  # it waits for the first calls, as the input may yet fail
    for piece in pieces:
        for lines in _joined([_cells(column, spell) for column in piece.values()], separator):
            yield header + "\n".join(lines) + "\n"
            header = ""
    yield header


def _objects(pieces: Iterable[Piece]) -> Iterator[list[str]]:
    for piece in pieces:
        columns = [_cells(column, json.dumps, f"{json.dumps(name)}: ") for name, column in piece.items()]
        for lines in _joined(columns, ", "):
            yield [f"{{{line}}}" for line in lines]


def _json(pieces: Iterable[Piece], notices: Notices) -> Iterator[str]:
    """The document that every other command writes."""
    opening = before = f'{{"schema": {SCHEMA}, "rows": ['
    for lines in _objects(pieces):
        yield before + "\n  " + ",\n  ".join(lines)
        before = ","
    listed = array({"code": each.code, "count": each.count, "message": each.message} for each in notices.finish())
    yield (opening if before == opening else "\n") + f'], "notices": {listed}}}\n'


class _Sink:
    """As much of a file as pyarrow needs. After a failure `put` is replaced, so that the output gets no footer."""

    closed = False

    def __init__(self, put: Write) -> None:
        self.put = put

    def write(self, data: bytes) -> None:
        self.put(data)


def _parquet(put: Write, pieces: Iterable[Piece], types: Types) -> None:
    arrow, sink = parquet.library(), _Sink(put)
    text = arrow.dictionary(arrow.int32(), arrow.string())  # a name is then held once, and not for each of its calls
    schema = arrow.schema(
        [(valid_text(name), {str: text, int: "int64", float: "double"}[own]) for name, own in types.items()]
    )

    def converted(column: Labelled | Numbers, own: type) -> Any:
        if isinstance(column, Numbers):
            return arrow.array(column.values.astype(own), mask=None if column.present is None else ~column.present)
        if own is int:
            return arrow.array(np.array(column.labels, np.int64)[column.groups])
        return arrow.array(list(map(valid_text, column.labels)), arrow.string()).dictionary_encode().take(column.groups)

    # Without Arrow's own schema in the file, readers see plain strings.
    with parquet.library("pyarrow.parquet").ParquetWriter(sink, schema, store_schema=False) as writer:
        waiting: list[Any] = []
        try:
            for piece in pieces:
                waiting.append(
                    arrow.record_batch([converted(piece[name], types[name]) for name in types], schema=schema)
                )
                if sum(map(len, waiting)) >= _ROW_GROUP:
                    writer.write_table(arrow.Table.from_batches(waiting).unify_dictionaries())
                    waiting = []
            writer.write_table(arrow.Table.from_batches(waiting, schema).unify_dictionaries())
        except BaseException:
            sink.put = len
            raise
