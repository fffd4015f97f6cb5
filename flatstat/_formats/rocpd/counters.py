"""The counters that rocprofiler-systems samples into a rocpd database.

A value is a row of `rocpd_pmc_event`. Its time is that of the rows of `rocpd_sample` that share its event. The values
without one are rocprofv3's hardware counters, which belong to a dispatch and not to a moment.
"""

from collections.abc import Callable, Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.shared.distinct import by_row
from flatstat._formats.shared.samples import counter_category, samples_of
from flatstat._formats.sql.database import Database
from flatstat._io.sqlite import quoted
from flatstat._model.batches import Batch
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track, label

UNTIMED_VALUES = Topic(
    "unread_counters", "{n} counter {value has|values have} no time, as those of a dispatch do, and {was|were} not read"
)
_BATCH = 1 << 15


def samples(
    database: Database, reading: Reading, table: Callable[[str], str], process: Callable[[int | None], Track]
) -> Iterator[Batch]:
    """The samples of one recording. `table` names its tables, and `process` gives the track of a process's id."""
    if not database.holds(table("pmc_event"), "event_id", "pmc_id", "value"):
        return
    database.require(table("info_pmc"), "id", "pid", "agent_id", "name", "units")
    counters, agents = (database.keyed(table(name), "id") for name in ("info_pmc", "info_agent"))

    def describe(key: int | None) -> tuple[int, int, int]:
        """The ids of a counter's name, category and track. Each GPU has counters of the same names."""
        texts = ", ".join(f"CAST({each} AS TEXT)" for each in ("c.name", "c.units", "a.type_index", "a.logical_index"))
        select = f"SELECT c.pid, {texts} FROM {counters} c LEFT JOIN {agents} a ON a.id = c.agent_id AND a.type = 'GPU'"
        pid, name, unit, gpu, device = next(database.rows(f"{select} WHERE c.id = ?", key), (None,) * 5)
        name = name if gpu is None else f"{name} [{gpu}]"
        track = process(pid)._replace(name=name or "", device=label("", device))
        return reading.name(name), counter_category(reading, "", unit or ""), reading.track(track)

    lookups = [by_row(lambda key, at=at: describe(key)[at]) for at in range(3)]
    rows, count = database.rows(_timed_values(database, table)), 0
    while page := rows.fetchmany(_BATCH):
        keys, times, values = zip(*page, strict=True)
        names, categories, tracks = (lookup(np.array(keys, np.int64)) for lookup in lookups)
        count += len(page)
        yield samples_of(reading, names, categories, tracks, np.array(times, np.int64), np.array(values, np.float64))
    reading.note(UNTIMED_VALUES, database.count(table("pmc_event")) - count)


def _timed_values(database: Database, table: Callable[[str], str]) -> str:
    """SQL for the counter, the time and the value of each sample. A value that is no number is null."""
    database.require(table("sample"), "event_id")
    source, time = f"{quoted(table('sample'))} s", "s.timestamp"
    if database.has(table("sample"), "timestamp_id"):
        source, time = f"{source} JOIN {database.keyed(table('timestamp'), 'id')} a ON a.id = s.timestamp_id", "a.value"
    times = database.copy_keyed(f"SELECT s.event_id, CAST({time} AS INTEGER) AS time FROM {source}", "event_id")
    value = "CASE WHEN CAST(v.value AS NUMERIC) = v.value THEN CAST(v.value AS REAL) END"
    return (
        f"SELECT ifnull(CAST(v.pmc_id AS INTEGER), -1), t.time, {value} FROM {quoted(table('pmc_event'))} v "
        f"JOIN {times} t ON t.event_id = v.event_id WHERE t.time IS NOT NULL"
    )
