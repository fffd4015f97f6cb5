"""Finds the devices of tracks in the formats that have no field for them, from what their producers write."""

import functools
import re
from collections.abc import Callable, Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._model.arrays import MISSING
from flatstat._model.batches import Argument, Batch
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._native._core import Groups
from flatstat._query.needs import Demand

# `arguments.py` has the keys under which producers write these.
_ARGUMENTS = OWN, SOURCE, TARGET = [Argument("text", key) for key in ("own device", "source agent", "target agent")]
_IN_NAME = re.compile(r"(?:^GPU ?|/device:[GT]PU:|Activity Device |COMPUTE AGENT \[)(\d+)")
_REMEMBERED = 1 << 12


def device_of_copy(direction: str, source: str, target: str) -> str:
    """One of ROCm's copies belongs to the GPU that it goes to, or else to the one that it comes from."""
    return "" if direction.endswith("HOST_TO_HOST") else source if direction.endswith("TO_HOST") else target


def with_devices(read: Callable[[Reading], Iterator[Batch]], reading: Reading) -> Iterator[Batch]:
    """The batches of `read`. If devices are needed, device work is moved to copies of its tracks that know them."""
    if Demand.DEVICES not in reading.request.needs:
        yield from read(reading)
        return
    reading.arguments += _ARGUMENTS
    vocabulary = reading.vocabulary

    @functools.lru_cache(_REMEMBERED)
    def moved(track_id: int, name: int, *values: int) -> int:
        track, direction = vocabulary.tracks[track_id], vocabulary.names[name].original or ""
        own, source, target = ("" if value == MISSING else vocabulary.values[value] for value in values)
        named = _IN_NAME.search(track.name) or _IN_NAME.search(track.process)
        device = own or device_of_copy(direction, source, target) or (named[1] if named else "")
        return vocabulary.track(track._replace(device=device.removeprefix("Agent ")))

    for batch in read(reading):
        is_work, tracks = np.flatnonzero(batch.is_of(DEVICE_KINDS)), batch["track"].copy()
        columns = [batch[column][is_work] for column in ("track", "name", *_ARGUMENTS)]
        # The name matters only for a copy's direction.
        columns[1] = np.where((columns[3] == MISSING) & (columns[4] == MISSING), 0, columns[1])
        groups, firsts = Groups(len(columns)).look_up(columns)
        examples = zip(*(column[firsts].tolist() for column in columns), strict=True)
        tracks[is_work] = np.array([moved(*example) for example in examples], np.int32)[groups]
        yield batch.having({"track": tracks, **dict.fromkeys(_ARGUMENTS)})
