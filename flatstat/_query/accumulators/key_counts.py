"""How many calls have each of some keys and metrics, and how many labels they have."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from flatstat._model.arrays import Array, Ids, Ints
from flatstat._model.batches import Batch
from flatstat._model.values import PAST_THE_LIMIT, WHOLE
from flatstat._native._core import Groups
from flatstat._query import fields
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.needs import Need
from flatstat._stats import hashing

MAX_EXACT = 100_000  # distinct labels of a key


@dataclass
class Labels:
    """The labels of one key, as their lowest hashes. How closely those lie tells how many there are in all."""

    calls: int = 0
    hashes: Ints = field(default_factory=lambda: np.empty(0, np.int64))  # ascending
    example: Any = None  # the label with the lowest hash
    has_numbers: bool = False
    is_cut_short: bool = False  # some values were past the limit, and are not told apart

    def merge(self, other: "Labels") -> None:
        if len(other.hashes) and (not len(self.hashes) or other.hashes[0] < self.hashes[0]):
            self.example = other.example
        self.calls += other.calls
        merged = np.sort(np.concatenate([self.hashes, other.hashes]), kind="stable")
        self.hashes = merged[np.append(True, merged[1:] != merged[:-1])[: len(merged)]][: MAX_EXACT + 1]
        self.has_numbers |= other.has_numbers
        self.is_cut_short |= other.is_cut_short

    @property
    def is_exact(self) -> bool:
        return len(self.hashes) <= MAX_EXACT

    @property
    def distinct(self) -> int:
        if self.is_exact:
            return len(self.hashes)
        return min(self.calls, round(MAX_EXACT / (int(self.hashes[-1]) / 2**64 + 0.5)))


@dataclass(eq=False)
class KeyCounts(Accumulator):
    """It counts over all rows together. An empty label counts as none."""

    name = "key_counts"
    keys: tuple[str, ...] = ()
    metrics: tuple[str, ...] = ()
    more_needs: tuple[Need, ...] = ()
    labels: dict[str, Labels] = state(dict)  # by key
    measured: Counter[str] = state(Counter)  # the calls, by metric

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        asked = [*(fields.key(name).needs for name in self.keys), *(fields.metric(name).needs for name in self.metrics)]
        return *self.more_needs, *(need for needs in asked for need in needs)

    def add(self, spans: Measured, /) -> None:
        batch = spans.batch.take(spans.rows >= 0)
        self._count_keys(batch, np.ones(len(batch), np.int64))
        for name in self.metrics:
            present = fields.metric(name).present
            self.measured[name] += int(np.count_nonzero(present(batch))) if present else len(batch)

    def add_totals(self, totals: Measured, /) -> None:
        calls = np.array([moments.calls or 0 for moments in totals.values[totals.rows >= 0]], np.int64)
        self._count_keys(totals.batch.take(totals.rows >= 0), calls)
        self.measured.update(dict.fromkeys(self.metrics, int(calls.sum())))

    def _count_keys(self, batch: Batch, calls: Ints) -> None:
        for name in self.keys if len(batch) else ():
            self.labels.setdefault(name, Labels()).merge(_labels_of(fields.key(name), batch, calls))

    def merge(self, rows: Ids, other: Self, /) -> None:
        self.measured.update(other.measured)
        for name, labels in other.labels.items():
            self.labels.setdefault(name, Labels()).merge(labels)

    def present(self, draft: Draft, /) -> None:
        pass


def _labels_of(key: fields.Key, batch: Batch, calls: Ints) -> Labels:
    """Whole numbers are hashed by their ids, since a counter would otherwise need a text for every call."""
    ids = [key.ids(batch)] if key.ids else [batch["name"], batch["category"]]
    groups, firsts = Groups(len(ids)).look_up(ids)
    distinct: Array = ids[0][firsts]
    is_whole = distinct >= WHOLE if key.arguments else np.zeros(len(firsts), np.bool_)
    texts = key.labels(batch.take(firsts[~is_whole]))
    hashes, has_label = hashing.of_columns(distinct), is_whole.copy()
    hashes[~is_whole] = [hashing.of_text(str(text)) for text in texts]
    has_label[~is_whole] = [text != "" for text in texts]
    if not has_label.any():
        return Labels()
    example = key.labels(batch.take(firsts[has_label][[hashes[has_label].argmin()]]))[0]
    found = Labels(int(calls[has_label[groups]].sum()), np.sort(hashes[has_label]), example)
    if key.arguments:
        found.has_numbers = bool(is_whole.any()) or any(map(_is_number, texts))
        found.is_cut_short = bool(np.any(distinct == PAST_THE_LIMIT))
    return found


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text)) and "_" not in text
    except ValueError:
        return False
