"""flatstat's own saved summaries. docs/summaries.md describes the format."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from flatstat._formats.format import Format, Found
from flatstat._formats.reading import Reading
from flatstat._formats.summary.loading import Content, load, read_header
from flatstat._io.source import Source
from flatstat._model.arrays import Array, objects
from flatstat._model.batches import Batch
from flatstat._model.errors import FlatstatError
from flatstat._model.kinds import Category
from flatstat._model.names import STEP, STEP_ROWS
from flatstat._model.notices import Topic
from flatstat._model.tracks import Track
from flatstat._model.workloads import chosen
from flatstat._query import fields
from flatstat._query.accumulators.rank_totals import ALL_PARTS
from flatstat._query.filters import FILTERS
from flatstat._query.rows import names_in
from flatstat._stats.moments import Moments

FOLDED_STEPS = Topic("folded_steps", "the pooled steps may lack some that --max-names had folded into [other]")


def recognise(source: Source) -> Found:
    saved = read_header(source)
    return Found(saved.ranks[0] if len(saved.ranks) == 1 else None, saved=saved)


def read(reading: Reading) -> Iterator[Batch]:
    """One batch of totals, with an entry for each saved row."""
    content, vocabulary, selection = load(reading.source, reading.recording), reading.vocabulary, reading.selection
    if content.cutoff and any(FILTERS[name].key == "name" for name in selection.described()):
        raise FlatstatError("some names were folded into [other], so it cannot be chosen or renamed by name")
    by, keys = content.saved.settings.by, content.keys
    saved_names = names_in(by, keys)
    pools_steps = selection.pools_steps and any(map(STEP.fullmatch, saved_names))
    reading.request.notices.add(FOLDED_STEPS, bool(content.cutoff) and pools_steps)
    if not selection.pools_steps and any(name in saved_names for name in STEP_ROWS):
        raise FlatstatError("its numbered steps are pooled, so --names full must be given when it is saved")
    labels = {name: [key.labels[index] for key in keys] for index, name in enumerate(by)}
    names, texts, workloads = (labels.get(name, [""] * len(keys)) for name in ("name", "category", "workload"))
    # The rows of traces have no workload, and always stay.
    kept = {"", *(workload.label for workload in chosen(content.workloads.values(), selection.workload))}
    categories = (
        Category(text, key.kind, hidden=workload not in kept, component=key.component, unit=key.unit)  # type: ignore[arg-type]
        for key, text, workload in zip(keys, texts, workloads, strict=True)
    )
    only_part = 0 if len(content.saved.ranks) == 1 else ALL_PARTS
    parts = [rank.part for rank in labels.pop("rank")] if "rank" in labels else [only_part] * len(keys)
    reading.track(Track(part=0 if "rank" in by else only_part))
    columns: dict[Hashable, Array] = {
        "name": np.array(list(map(vocabulary.name, names)), np.int32),
        "category": np.array(list(map(vocabulary.category, categories)), np.int32),
        "track": np.array([reading.track(Track(part=part)) for part in parts], np.int32),
    }
    moments = _renamed(labels, content, reading) if vocabulary.renames or pools_steps else content.moments
    columns |= {("saved", name): objects(own) for name, own in labels.items()}
    columns["saved values"] = objects(moments)
    reading.parts, reading.numbers = 0, dict(enumerate(content.saved.ranks))
    reading.request.notices.merge(content.notices)
    vocabulary.workloads |= content.workloads
    if content.cutoff:
        vocabulary.name_table.lower_cutoff(content.cutoff)
    vocabulary.paths.depth = min(vocabulary.paths.depth, content.depth)
    yield dataclasses.replace(reading.batch(columns), saved=content.accumulators)


def _renamed(labels: dict[str, list[Any]], content: Content, reading: Reading) -> list[Moments]:
    """Renames the labels in place, and gives the moments without the outer totals that may now be wrong.

    A call may now lie inside another of its own name: that of a row which it merges with, or one that a filter hid.
    """
    vocabulary = reading.vocabulary
    shown = functools.cache(lambda text: vocabulary.names[vocabulary.name(text)].shown)
    names = labels.get("name", [""] * len(content.keys))
    merging = Counter(shown(name) for name in set(names) if not STEP.fullmatch(name))  # steps never nest
    for name, own in labels.items():
        if with_names := fields.key(name).with_names:
            own[:] = [with_names(label, shown) for label in own]
    harmless = ("--kind", "--category", "--workload", "--rename", "--names")
    hides = vocabulary.renames and not all(text.startswith(harmless) for text in content.saved.selection)
    return [
        row._replace(outer_total=None) if merging[name] > 1 or (hides and key.kind not in ("kernel", "copy")) else row
        for row, name, key in zip(content.moments, names, content.keys, strict=True)
    ]


FORMAT = Format(
    "saved summary",
    read,
    recognise,
    names=r"\.flatstat",
    holds_spans=False,
    has_workloads=True,
)
