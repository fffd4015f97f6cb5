"""Finds the steps of an XPlane file, in a pass before the one that gives its calls.

A program marks a step on the host with the stat `step_num`. TensorFlow and TPUs also have a line `Steps` on each
device, and give the work in a step its `group_id`.
"""

from collections.abc import Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._formats.shared.calls import Calls
from flatstat._formats.shared.steps import StepExtents
from flatstat._formats.shared.streaming import streamed
from flatstat._formats.xplane.events import Events
from flatstat._formats.xplane.meanings import STEPS_LINE, is_tpu
from flatstat._formats.xplane.outline import STAT_NAME, Outline, Plane
from flatstat._model.arrays import MISSING
from flatstat._model.batches import CORRELATION, Argument, Batch
from flatstat._model.kinds import DEVICE_KINDS

_NUMBER, _GROUP = Argument("number", "step_num"), Argument("number", "group_id")


def find_steps(outline: Outline, reading: Reading) -> list[Calls]:
    """Makes the names of the host's markers those of steps, or else gives a range for each step of the devices.

    A TPU's work has no launches that would tie it to the host's markers, so its own steps are preferred.
    """
    hosts = [plane for plane in outline.planes if plane.name.startswith("/host:")]
    devices = [plane for plane in outline.planes if any(line.name == STEPS_LINE for line in plane.lines)]
    markers: set[int] = set()
    if not any(map(is_tpu, devices)):
        for batch in _spans(outline, [plane for plane in hosts if _may_have_markers(outline, plane)], reading):
            markers.update(np.unique(batch["name"][batch[_NUMBER] != MISSING]).tolist())
    for name in markers:
        reading.step(reading.vocabulary.recorded(name))
    return [] if markers else list(_extents(outline, devices, hosts, reading).calls(reading))


def _may_have_markers(outline: Outline, plane: Plane) -> bool:
    return any(number == STAT_NAME and _NUMBER.key.encode() in entry for number, entry in outline.names(plane))


def _extents(outline: Outline, devices: list[Plane], hosts: list[Plane], reading: Reading) -> StepExtents:
    """Work is in the step of its launch, so a step reaches back to its first launch."""
    extents, names, first_launches = StepExtents(), dict[int, str](), dict[int, int]()
    for batch in _spans(outline, devices, reading):
        steps = batch.take(batch.where(lambda _, category: reading.vocabulary.categories[category].text == STEPS_LINE))
        for name, start, duration, group in _rows(steps, "name", "start", "duration", _GROUP):
            names[group] = reading.vocabulary.recorded(name)
            extents.cover(names[group], start, start + duration)
        work = batch.take(batch.is_of(DEVICE_KINDS) & (batch[_GROUP] != MISSING) & (batch[CORRELATION] != MISSING))
        work = work.take(np.argsort(work[CORRELATION]))
        for group, launch in _rows(work.take(np.unique(work[_GROUP], return_index=True)[1]), _GROUP, CORRELATION):
            first_launches[group] = min(launch, first_launches.get(group, launch))
    steps_by_launch = {launch: names[group] for group, launch in first_launches.items() if group in names}
    for batch in _spans(outline, hosts if steps_by_launch else [], reading):
        for launch, start in _rows(
            batch.take(np.isin(batch[CORRELATION], list(steps_by_launch))), CORRELATION, "start"
        ):
            extents.cover(steps_by_launch[launch], start, start)
    return extents


def _rows(batch: Batch, *columns: str | Argument) -> Iterator[tuple[int, ...]]:
    return zip(*(batch[column].tolist() for column in columns), strict=True)


def _spans(outline: Outline, planes: list[Plane], reading: Reading) -> Iterator[Batch]:
    own = Reading(reading.files, reading.recording, reading.request._replace(needs=(_NUMBER, _GROUP, CORRELATION)))
    blocks = Events(outline, own).blocks(planes, lambda line, means: means.role != "derived" or line.name == STEPS_LINE)
    yield from streamed(blocks, own, order_ties=True, reports=False)
