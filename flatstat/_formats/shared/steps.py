"""Steps for the formats that number the step of device work, and have no range for it on the host."""

from collections.abc import Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls
from flatstat._model.errors import FlatstatError
from flatstat._model.steps import MAX_STEPS
from flatstat._model.tracks import Track


class StepExtents:
    """From the first to the last moment that is known to be in each step."""

    def __init__(self) -> None:
        self._extents: dict[str, tuple[int, int]] = {}

    def cover(self, step: str, start: int, end: int) -> None:
        first, last = self._extents.get(step, (start, end))
        self._extents[step] = min(first, start), max(last, end)
        if len(self._extents) > MAX_STEPS:
            raise FlatstatError(f"more than {MAX_STEPS:,} steps, which is the limit")

    def calls(self, reading: Reading) -> Iterator[Calls]:
        """A range for each step, which makes no row. It ends where the next one starts, if not before."""
        if self._extents:
            ordered = sorted(self._extents, key=self._extents.__getitem__)
            start, end = np.array([self._extents[step] for step in ordered], np.int64).T
            end[:-1] = np.minimum(end[:-1], start[1:])
            names = np.array([reading.step(step) for step in ordered], np.int32)
            category = reading.category("step", "range", hidden=True)
            yield Calls(names, category, reading.track(Track(name="Steps")), start, end)
