"""Spans from formats whose writers put the events of each track in order."""

from collections.abc import Iterable, Iterator

from flatstat._formats.reading import Reading
from flatstat._formats.shared.nesting import nest
from flatstat._io.sort import ExternalSort
from flatstat._model.arrays import Ints
from flatstat._model.batches import Batch


def streamed(blocks: Iterable[Ints], reading: Reading, order_ties: bool, reports: bool = True) -> Iterator[Batch]:
    """Needs no disk, unless the events could not be read again if they were out of order. Then they are sorted."""
    if may_stream(reading):
        yield from nest(blocks, reading, order_ties=False, reports=reports)
        return
    with ExternalSort() as sort:
        for block in blocks:
            sort.add(block)
        yield from nest(sort.blocks(), reading, order_ties, reports=reports)


def may_stream(reading: Reading) -> bool:
    return reading.request.may_restart and reading.files[0].held is None
