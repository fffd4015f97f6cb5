"""Decides the row of each entry of a batch, and hands the entries to the accumulators."""

from collections.abc import Iterable

import numpy as np

from flatstat._model.arrays import MISSING, Array, GrowingIds, Ids, mapped
from flatstat._model.batches import Batch
from flatstat._model.names import OTHER
from flatstat._model.notices import Notices, Topic
from flatstat._model.records import records
from flatstat._native._core import Groups
from flatstat._query import fields
from flatstat._query.accumulators.base import Measured
from flatstat._query.query import Query
from flatstat._query.rows import RowKey, names_in, setting_overlays_apart
from flatstat._query.selecting import DEFAULT_MAX_NAMES, SelectingVocabulary
from flatstat._query.summary import Summary

SAMPLES = Topic(
    "stack_samples", "{n} stack {sample was|samples were} left out, not being {a call|calls}; see --category"
)
OTHER_PARENTS = Topic(
    "too_many_parents", "some parents or launchers are [other], as there are more names than --max-names; see --rename"
)
_LEFT_OUT, _SAMPLE = -1, -2  # in place of a row
_MAX_GROUPS = 1 << 19


def accumulate(batches: Iterable[Batch], query: Query, vocabulary: SelectingVocabulary, notices: Notices) -> Summary:
    """The summary of all entries that the filters keep."""
    grouping, earlier = _Grouping(query, vocabulary, notices), None
    for count, batch in enumerate(batches, 1):
        grouping.add(batch)
        if count % 16 == 0:
            grouping.summary.check_size()
        # Only merging turns the rows past the limit into [other].
        if len(grouping.summary.keys) > DEFAULT_MAX_NAMES * 4 // 3:
            earlier, grouping = grouping.added_to(earlier), _Grouping(query, vocabulary, notices)
            vocabulary.paths.depth = earlier.depth
    return grouping.added_to(earlier)


class _Grouping:
    """Native code groups spans by their ids. Only the first span of each group is looked at here, to find its row."""

    def __init__(self, query: Query, vocabulary: SelectingVocabulary, notices: Notices) -> None:
        self.summary = Summary(query)
        self._query, self._vocabulary, self._notices = query, vocabulary, notices
        self._metric = fields.metric(query.metric)
        self._keys = {name: fields.key(name) for name in query.by if fields.key(name).ids}
        self._groups, self._group_rows = Groups(2 + len(self._keys)), GrowingIds()
        self._has_samples = False

    def add(self, batch: Batch) -> None:
        if batch.holds_spans and self._metric.present:
            present = self._metric.present(batch)
            if self._metric.missing:
                self._notices.add(self._metric.missing, int(self._vocabulary.kept(batch.take(~present)).sum()))
            batch = batch.only(present)
        rows = self._rows_of_spans(batch) if batch.holds_spans else self._rows_of(batch)
        if self._has_samples:
            self._notices.add(SAMPLES, int(np.count_nonzero(rows == _SAMPLE)))
        measured = Measured(batch, rows, fields.values(self._query.metric, batch), self.summary.keys, {})
        for accumulator in self.summary.accumulators.values():
            (accumulator.add if batch.holds_spans else accumulator.add_totals)(measured)

    def added_to(self, earlier: Summary | None) -> Summary:
        self.summary.check_size()
        self.summary.lower_cutoff(self._vocabulary.cutoff, self._vocabulary.paths.depth)
        if self._vocabulary.has_lost_unselected:
            self._notices.add(OTHER_PARENTS, OTHER in names_in(self._query.by, self.summary.keys, but="name"))
        if earlier is None:
            return self.summary.close()
        earlier.merge(self.summary.close())
        return earlier

    def _rows_of_spans(self, batch: Batch) -> Ids:
        if len(self._groups) > _MAX_GROUPS:
            self._groups, self._group_rows = Groups(2 + len(self._keys)), GrowingIds()
        ids = {name: key.ids(batch) for name, key in self._keys.items() if key.ids}
        groups, firsts = self._groups.look_up([batch["name"], batch["category"], *ids.values()])
        if len(firsts):
            self._group_rows.extend(self._rows_of_groups(batch.take(firsts), [each[firsts] for each in ids.values()]))
        rows = self._group_rows[groups]
        for name, key in self._keys.items():
            if key.missing:
                lacking = np.count_nonzero((ids[name] == MISSING) & (rows >= 0))
                self._notices.add(key.missing, int(lacking), name.partition(":")[2])
        return rows

    def _rows_of_groups(self, examples: Batch, ids: list[Array]) -> Ids:
        """Past --max-names, very many groups differ only in a name that has become [other], and so share a row."""
        if not self._vocabulary.cutoff:
            return self._rows_of(examples)
        names = self._vocabulary.with_others_as_one(examples["name"])
        groups, firsts = Groups(2 + len(ids)).look_up([names, examples["category"], *ids])
        return self._rows_of(examples.take(firsts))[groups]

    def _rows_of(self, batch: Batch) -> Ids:
        vocabulary, by = self._vocabulary, self._query.by
        is_kept, rows = vocabulary.kept(batch), np.full(len(batch), _LEFT_OUT, np.int32)
        if not is_kept.all():
            rows[~is_kept] = np.where(vocabulary.kept(batch.take(~is_kept), or_sampled=True), _SAMPLE, _LEFT_OUT)
            self._has_samples |= bool((rows == _SAMPLE).any())
        kept = batch.only(is_kept)
        labels = [fields.labels(name, kept) for name in by]
        components = mapped(lambda category: vocabulary.categories[category].component, kept["category"])
        units = mapped(self._unit_of, kept["category"])
        own = zip(*labels, strict=True)
        keys = records(RowKey, zip(own, fields.labels("kind", kept), components, units, strict=True))
        if self._query.selection.sets_overlays_apart and "path" in by:
            keys = list(map(setting_overlays_apart(by), keys))
        rows[is_kept] = self.summary.rows_of(keys)
        return rows

    def _unit_of(self, category: int) -> str:
        unit = self._vocabulary.categories[category].unit
        return self._metric.unit if unit is None else unit
