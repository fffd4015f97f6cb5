"""Writes a summary to a file."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import IO, Any, cast

import numpy as np
from isal import igzip

from flatstat._formats.format import File
from flatstat._formats.summary.loading import MAGIC, PLAIN_VERSION, VERSION, WORDS_AT_ONCE
from flatstat._formats.summary.sources import get_sources
from flatstat._io.files import replaced
from flatstat._model.arrays import Ints
from flatstat._model.errors import FlatstatError
from flatstat._model.names import OTHER
from flatstat._model.tracks import Rank
from flatstat._query.accumulators.kernel_names import KernelNames
from flatstat._query.accumulators.levels import Levels
from flatstat._query.accumulators.moments import RowMoments
from flatstat._query.accumulators.rank_totals import RankTotals
from flatstat._query.accumulators.sketches import RowSketches
from flatstat._query.rows import RowKey, holding
from flatstat._query.summary import Summary
from flatstat._stats.sketches import Packed


def save(summary: Summary, selection: tuple[str, ...], files: list[File], recordings: int | None, path: str) -> None:
    if not summary.keys and os.path.isfile(path) and os.path.getsize(path):
        raise FlatstatError(f"the profile has no rows, so {path} was left as it is")
    held, sources = summary.accumulators, get_sources(files)
    totals = cast(RankTotals | None, held.get(RankTotals.name))
    totals = totals if totals and totals.is_complete else None
    ranks = {
        rank: index for index, rank in enumerate(sorted(summary.ranks.keys() - (totals.repeats if totals else ())))
    }
    sketches = cast(RowSketches, held[RowSketches.name])
    tables = [(_rows(summary.keys, held[RowMoments.name], sketches, held[KernelNames.name].values, ranks), sketches)]
    if totals:
        keys, own = _without_kinds(summary, totals)
        rows = _rows(keys, own.moments, own.sketches, [None] * len(keys), ranks)
        for row, greatest in zip(rows, own.greatest.values, strict=True):
            row[-1] = ranks[greatest[-1]] if greatest else 0
        tables.append((rows, own.sketches))
    saved_states = {name: saved for name, each in held.items() if (saved := each.save()) is not None}
    header = {
        "by": summary.query.by,
        "metric": summary.query.metric,
        "sketch": sketches.sketch,
        "sketch_size": sketches.size,
        "max_names": summary.query.max_names,
        "selection": selection,
        "sources": sorted(sources.paths),
        "contents": sorted(sources.contents) if sources.has_all_contents else [],
        "heads": sorted(sources.heads),
        "recordings": recordings,
        "cutoff": summary.cutoff,
        "depth": summary.depth,
        "ranks": [summary.ranks[rank] for rank in ranks],
        "notices": [[*topic, count, examples] for topic, (count, examples) in sorted(summary.notices.entries.items())],
        "workloads": [workload[:-1] for _, workload in sorted(summary.workloads.items())],
        "accumulators": saved_states,
    }
    with replaced(path) as temporary, open(temporary, "wb") as file:
        file.write(b"%s%d\n" % (MAGIC, VERSION if Levels.name in saved_states else PLAIN_VERSION))
        opened = igzip.IGzipFile("", "wb", compresslevel=2, fileobj=file, mtime=0)  # type: ignore[no-untyped-call]
        with cast(IO[bytes], opened) as packed:
            for line in header, [rows for rows, _ in tables]:
                packed.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")
            for _, sketches in tables:
                for words in _words(sketches.packed):
                    packed.write(words.astype("<i8").tobytes())


def _words(packed: Packed) -> Iterator[Ints]:
    """The keys and then the counts, a piece at a time. Neighbouring keys are close, so differences compress well."""
    firsts = range(0, len(packed.keys), WORDS_AT_ONCE)
    for first in firsts:
        yield np.diff(packed.keys[first : first + WORDS_AT_ONCE], prepend=packed.keys[first - 1] if first else 0)
    yield from (packed.counts[first : first + WORDS_AT_ONCE] for first in firsts)


def _without_kinds(summary: Summary, totals: RankTotals) -> tuple[list[RowKey], RankTotals]:
    """The ranks' totals with a row for all kinds together. Those of [other] are not known, and are left out."""
    together, own = Summary(summary.query), totals.empty()
    rows = np.full(len(summary.keys), -1, np.int32)
    is_known = np.ones(len(summary.keys), np.bool_)
    is_known[holding(summary.query.by, summary.keys, {OTHER} if summary.cutoff else set())] = False
    rows[is_known] = together.rows_of(
        k.without_kind() for k, known in zip(summary.keys, is_known, strict=True) if known
    )
    own.merge(rows, totals)
    own.close(len(together.keys))
    return together.keys, own


def _rows(
    keys: list[RowKey], moments: RowMoments, sketches: RowSketches, kernels: Sequence[Any], ranks: dict[Rank, int]
) -> list[list[Any]]:
    shifts, sizes = sketches.packed.shifts.tolist(), np.diff(sketches.packed.offsets).tolist()
    return [
        [
            [*(ranks[label] if type(label) is Rank else label for label in key.labels), *key[1:]],
            *cells,
            names or (),
            None,
        ]
        for key, names, *cells in zip(keys, kernels, moments.rows(), shifts, sizes, strict=True)
    ]
