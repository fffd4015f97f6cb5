"""The recorded names behind a row of device work, by which --link finds its kernel even after a renaming."""

from dataclasses import dataclass
from itertools import compress

import numpy as np

from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.names import OTHER, kernel_name
from flatstat._native._core import Groups
from flatstat._query.accumulators.base import ByRow, Draft, Measured, state

_MANY = ("", OTHER)  # stands for names that were too many to remember
_MAX_PAIRS = 1 << 19


@dataclass(eq=False)
class KernelNames(ByRow[tuple[str, ...]]):
    """Two names are enough to tell one kernel from several. Rows whose names were not changed need none."""

    name = "kernel_names"
    _seen: Groups | None = state(lambda: None)  # the pairs of a row and a name that have been added

    def add(self, spans: Measured, /) -> None:
        if spans.batch.vocabulary.renames:
            self._seen = self._seen if self._seen and len(self._seen) < _MAX_PAIRS else Groups(2)
            self._add_names(spans, self._seen.look_up([spans.rows, spans.batch["name"]])[1].tolist())

    def add_totals(self, totals: Measured, /) -> None:
        saved = totals.batch.saved.get(self.name) or [None] * len(totals.rows)
        self.put(totals.rows.tolist(), saved)
        if totals.batch.vocabulary.renames:
            self._add_names(totals, [entry for entry, names in enumerate(saved) if not names])

    def _add_names(self, measured: Measured, entries: list[int]) -> None:
        chosen = np.array(entries, np.int64)
        for row, name in zip(measured.rows[chosen].tolist(), measured.batch["name"][chosen].tolist(), strict=True):
            if row >= 0 and measured.keys[row].kind in DEVICE_KINDS:
                original = measured.batch.vocabulary.names[name].original
                self.put([row], [(kernel_name(original),) if original else _MANY])

    def combine(self, one: tuple[str, ...], other: tuple[str, ...], /) -> tuple[str, ...]:
        return tuple(sorted({*one, *other})[:2])

    def close(self, size: int, /) -> None:
        self._seen = None
        super().close(size)

    def present(self, draft: Draft, /) -> None:
        shown, kinds = draft.columns.get("name"), draft.details["kinds"]
        kernels: list[tuple[str, ...]] = [()] * len(kinds)
        for row in compress(range(len(kinds)), map({own: own & DEVICE_KINDS for own in set(kinds)}.get, kinds)):
            kernels[row] = _MANY if row in draft.others else self.values[row] or ((shown[row],) if shown else ())
        draft.details["kernels"] = kernels
