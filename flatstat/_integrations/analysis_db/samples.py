"""The hottest instructions of each kernel, from PC sampling."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from flatstat._integrations.analysis_db.database import AnalysisDatabase, finite, id_list
from flatstat._io.sqlite import json_object, quoted
from flatstat._model.notices import Notices, Topic

HOTTEST = 5

UNKNOWN_LAYOUT = Topic(
    "pc_sampling_layout",
    "the database keeps part of its PC samples in a layout that flatstat does not know, so hot_source or hot_stall "
    "may be empty",
)

_LINES, _STATES = "compute_instruction_line", "compute_pc_sample_state"
_REASON_OF_ISSUED = "OTHER_WAIT"


class Instruction(NamedTuple):
    source: str | None
    instruction: str | None
    samples: int
    stall: str | None  # the most frequent reason


def hottest(database: AnalysisDatabase, keys: Iterable[int], notices: Notices) -> dict[int, list[Instruction]]:
    """For each of the kernels that has samples, the instructions with most of them, hottest first."""
    if "compute_pcsampling" in database.tables:
        return _from_one_table(database, id_list(keys))
    if _STATES in database.tables and database.connection.execute(f"SELECT 1 FROM {_STATES}").fetchone():
        return _Normalised(database, notices).hottest(id_list(keys))
    return {}


def _from_one_table(database: AnalysisDatabase, keys: str) -> dict[int, list[Instruction]]:
    table = "compute_pcsampling"
    fields = database.fields(table, "count", "source", "instruction", "stall_reason", "count_stall")
    query = f"SELECT kernel, {fields} FROM {database.by_kernel(table)} WHERE kernel IN {keys}"
    return {
        key: [
            Instruction(_text(source), _text(instruction), count, _commonest(json_object(reasons), stalled))
            for count, source, instruction, reasons, stalled in top
        ]
        for key, top in _top(database.connection.execute(query)).items()
    }


class _Normalised:
    """From schema 2.0.0 on, samples are spread over tables that change with each release.

    What lasts is that a foreign key is named as the key it refers to, so tables are joined by their `_uuid` columns.
    """

    def __init__(self, database: AnalysisDatabase, notices: Notices) -> None:
        self._database, self._notices = database, notices

    def hottest(self, keys: str) -> dict[int, list[Instruction]]:
        joined, present = self._join("kernel_symbol")
        if not {"kernel_uuid", "instruction_uuid", "total_count"} <= present.keys():
            self._notices.add(UNKNOWN_LAYOUT)
            return {}
        kernel = present["kernel_uuid"]
        fields = f"{present['instruction_uuid']}, {_column(present, 'instruction') or 'NULL'}"
        query = f"SELECT {kernel}, sum(total_count), {fields} FROM {joined} WHERE {kernel} IN {keys} GROUP BY 1, 3"
        top = _top(self._database.connection.execute(query))
        wanted = id_list(uuid for rows in top.values() for _, uuid, _ in rows)
        sources, stalls = self._sources(wanted), self._stalls(wanted)
        return {
            key: [Instruction(sources.get(uuid), _text(text), count, stalls.get(uuid)) for count, uuid, text in rows]
            for key, rows in top.items()
        }

    def _sources(self, instructions: str) -> dict[int, str]:
        joined, present = self._join("source")
        file, line = _column(present, "file_path", "path", "file_name"), _column(present, "line_number", "line")
        source = f"{file} || ':' || {line}" if file and line else _column(present, "source", "comment")
        lines: dict[int, dict[str, None]] = defaultdict(dict)
        for uuid, text in self._select(joined, instructions, source):
            if text:
                lines[uuid][str(text)] = None
        return {uuid: ", ".join(texts) for uuid, texts in lines.items()}  # inlined code has several lines

    def _stalls(self, instructions: str) -> dict[int, str | None]:
        joined, present = self._join("stall_reason")
        counts: dict[int, Counter[str]] = defaultdict(Counter)
        fields = _column(present, "text", "stall_reason", "reason", "name"), _column(present, "count")
        for uuid, reason, count in self._select(joined, instructions, *fields):
            if reason:
                counts[uuid][str(reason)] += int(finite(count) or 0)
        stalled = self._stalled(instructions)
        return {uuid: _commonest(reasons, stalled.get(uuid)) for uuid, reasons in counts.items()}

    def _stalled(self, instructions: str) -> dict[int, object]:
        """How many of each instruction's samples were stalls, where that is recorded."""
        if not {"instruction_uuid", "stall_count"} <= set(self._database.columns(_STATES)):
            return {}
        query = f"SELECT instruction_uuid, sum(stall_count) FROM {_STATES} WHERE instruction_uuid IN {instructions}"
        return dict(self._database.connection.execute(f"{query} GROUP BY 1"))

    def _select(self, joined: str, instructions: str, *fields: str | None) -> Iterator[Any]:
        if None in fields:
            self._notices.add(UNKNOWN_LAYOUT)
            return iter(())
        uuid = f"{_LINES}.instruction_uuid"
        query = f"SELECT {uuid}, {', '.join(map(str, fields))} FROM {joined} WHERE {uuid} IN {instructions}"
        return self._database.connection.execute(query)

    def _join(self, word: str) -> tuple[str, dict[str, str]]:
        """SQL that joins the samples to the tables with `word` in their names, and its columns by their bare names."""
        database = self._database
        waiting = [_STATES, *sorted(name for name in database.tables if word in name and not name.endswith("_view"))]
        joined, present = _LINES, {column: f"{_LINES}.{quoted(column)}" for column in database.columns(_LINES)}
        while ready := [(table, key) for table in waiting for key in self._keys(table) if key in present]:
            table, key = ready[0]
            waiting.remove(table)
            joined += f" LEFT JOIN {quoted(table)} ON {quoted(table)}.{quoted(key)} = {present[key]}"
            present = {column: f"{quoted(table)}.{quoted(column)}" for column in database.columns(table)} | present
        return joined, present

    def _keys(self, table: str) -> list[str]:
        """The keys that tie a row to one instruction. A whole kernel or code object would tie it to many."""
        keys = (column for column in self._database.columns(table) if column.endswith("_uuid"))
        return [key for key in keys if key not in ("kernel_uuid", "code_object_uuid")]


def _column(present: Mapping[str, str], *names: str) -> str | None:
    return next((present[name] for name in names if name in present), None)


def _top(rows: Iterable[Any]) -> dict[int, list[tuple[Any, ...]]]:
    """From rows of kernel, count and more: each kernel's rows with the greatest counts, the earlier first in a tie."""
    heaps: dict[int, list[tuple[int, int, list[Any]]]] = defaultdict(list)
    for position, (key, stored, *rest) in enumerate(rows):
        if (count := int(finite(stored) or 0)) > 0:
            push = heapq.heappush if len(heaps[key]) < HOTTEST else heapq.heappushpop
            push(heaps[key], (count, -position, rest))
    return {key: [(count, *rest) for count, _, rest in sorted(heap, reverse=True)] for key, heap in heaps.items()}


def _commonest(reasons: Mapping[str, object], stalled: object) -> str | None:
    """Before rocprofiler-compute 3.11, the reasons include the samples that were issued. Those are no stalls."""
    counts = {reason: count for reason, stored in reasons.items() if (count := finite(stored) or 0) > 0}
    if _REASON_OF_ISSUED in counts and (stalls := finite(stalled)) is not None:
        counts[_REASON_OF_ISSUED] -= max(sum(counts.values()) - stalls, 0)
    return max((reason for reason in counts if counts[reason] > 0), key=counts.__getitem__, default=None)


def _text(value: object) -> str | None:
    return str(value) if value else None
