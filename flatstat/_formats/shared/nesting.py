"""The one routine that turns every format's events into batches of spans."""

import contextlib
from collections.abc import Generator, Iterable, Iterator, Sequence

from flatstat._formats.reading import Reading
from flatstat._formats.shared.samples import wants_samples, without_samples
from flatstat._formats.shared.topics import report
from flatstat._io.ahead import ahead
from flatstat._model.arrays import Array, Ints
from flatstat._model.batches import Batch, OutOfOrderError
from flatstat._native._core import Nester
from flatstat._query.needs import Demand

_Finished = tuple[dict[str, Array], list[Ints]]  # what `Nester.take` gives


def nest(
    blocks: Iterable[Ints],
    reading: Reading,
    order_ties: bool,
    carried: Sequence[str] = (),
    reports: bool = True,
    threaded: bool = False,
) -> Generator[Batch]:
    """Nests events that are in time order on each track, or raises `OutOfOrderError`. Samples need no order.

    `order_ties` is for events that are all in time order, but in no useful order at one timestamp. `carried` names
    the columns that the events have after the reading's arguments. `reports` is off for a second look at the same
    events, whose irregularities must not count twice. If `threaded`, a thread makes the blocks and another nests them.
    """
    vocabulary = reading.vocabulary
    enclosing = [(trait, reading.arguments.index(source) if source else -1) for trait, source in reading.enclosing]
    names = [*reading.arguments, *carried, *reading.enclosing, *["path"] * reading.wants_paths]
    paths = vocabulary.paths.pairs if reading.wants_paths else None
    nester = Nester(len(reading.arguments) + len(carried), enclosing, paths, order_ties)

    def nested(blocks: Iterable[Ints]) -> Iterator[_Finished | Batch]:
        for block in blocks:
            if wants_samples(reading):
                block, samples = without_samples(block, reading)
                yield samples
            nester.path_depth = vocabulary.paths.depth
            if not nester.feed(block, vocabulary.native_traits()):
                raise OutOfOrderError
            yield nester.take()
        nester.finish(vocabulary.native_traits())
        yield nester.take()

    def batch_of(fixed: dict[str, Array], requested: list[Ints]) -> Batch:
        if Demand.STACKS in reading.request.needs:
            fixed["stack"] = fixed["track"]
        return reading.batch(dict([*fixed.items(), *zip(names, requested, strict=True)]))

    # Only this thread may make batches, and samples are made into batches at once.
    with (
        contextlib.closing(ahead(blocks, threaded, 2)) as early,
        contextlib.closing(ahead(nested(early), threaded and not wants_samples(reading), 2)) as results,
    ):
        yield from filter(len, (each if isinstance(each, Batch) else batch_of(*each) for each in results))
    if reports:
        report(nester.counts(), reading)
