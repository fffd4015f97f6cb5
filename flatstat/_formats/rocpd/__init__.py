"""rocpd databases, as written by rocprofv3, rocprofiler-systems and `rocpd merge`."""

import os
import re
from collections.abc import Iterable, Iterator

from flatstat._formats import producers
from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.rocpd import passes, tables, views
from flatstat._formats.shared.calls import Calls, spans_of
from flatstat._formats.sql.database import Database, SchemaError, opened
from flatstat._formats.sql.selects import TableReader
from flatstat._io.source import Source
from flatstat._io.sqlite import quoted
from flatstat._model.batches import Batch
from flatstat._model.errors import CompanionFileError, FlatstatError

_PRODUCT = "rocpd"
_SUPPORTED = "flatstat reads rocpd schemas 3 and 4"


def recognise(source: Source) -> Found | None:
    stem = os.path.splitext(os.path.basename(source.path))[0]
    with opened(source, _PRODUCT) as database:
        if not any(table.startswith(("rocpd_metadata", "rocpd_info_process")) for table in database.tables):
            if database.has("KERN", "KernelName") or database.has("A", "KernelName", "BeginNs"):
                remedy = f"read the {stem}.csv or {stem}.json beside it"
                raise CompanionFileError(f"{source.name}: legacy rocprof's working database, not rocpd; {remedy}")
            return None
        recordings = tables.inputs(database)
    rank = recordings[0].rank if len(recordings) == 1 else None
    guids = frozenset(recording.identity for recording in recordings if recording.identity)
    return Found(rank, stem.removesuffix("_results"), guids=guids)


def process_ids(source: Source) -> set[int]:
    numbers: set[int] = set()
    with opened(source, _PRODUCT) as database:
        for suffix in {each.suffix for each in tables.inputs(database)}:
            for table, column in (f"rocpd_info_process{suffix}", "pid"), (f"rocpd_info_thread{suffix}", "tid"):
                if database.has(table, column):
                    select = f"SELECT ifnull(CAST({column} AS INTEGER), 0) FROM {quoted(table)}"
                    numbers.update(number for (number,) in database.rows(select))
    return numbers


def read(reading: Reading) -> Iterator[Batch]:
    with opened(reading.source, _PRODUCT) as database:
        calls, samples = _contents(database, reading)
        yield from samples
        yield from spans_of(calls, reading)


def _contents(database: Database, reading: Reading) -> tuple[Iterator[Calls], Iterable[Batch]]:
    """Reads the base tables, or else the views, which drop some rows but outlast changes of the schema."""
    version = _version(database)
    if version is not None and version < 3:
        raise FlatstatError(f"{database.name}: a rocpd database of schema {version}; {_SUPPORTED}")
    try:
        selects, samples = tables.contents(database, reading)
    except SchemaError as error:
        if version in (None, 3) or not views.present(database):
            raise SchemaError(f"{error} (its schema is {version or 'not stated'}; {_SUPPORTED})") from None
        return views.calls(database, reading), ()
    return TableReader(database, reading).calls(selects), samples


def _version(database: Database) -> int | None:
    """The highest major version that any input of the file states."""
    versions = []
    for table in database.tables:
        if table.startswith("rocpd_metadata") and database.has(table, "tag", "value"):
            value = database.value(f"SELECT value FROM {quoted(table)} WHERE tag = 'schema_version'")
            versions += re.findall(r"^\d{1,9}", str(value))
    return max(map(int, versions), default=None)


FORMAT = Format(
    "rocpd (schemas 3 and 4)",
    read,
    recognise,
    detail=90,
    producers=(producers.ROCM,),
    identify=passes.identify_databases,
    process_ids=process_ids,
    names=r"_results\.db",
)
