"""What PyTorch's traces leave unsaid: how many threads a grid has, and that kernels were dropped."""

import functools
import json
import math
import re
from collections.abc import Iterable, Iterator

import numpy as np

from flatstat._formats.reading import Reading
from flatstat._model.arrays import MISSING, Ints, Mask, among
from flatstat._model.batches import CORRELATION, Argument, Batch
from flatstat._model.notices import Topic
from flatstat._native._core import Groups

NO_KERNELS = Topic(
    "launches_without_kernels",
    "at least {n} kernel {launch has|launches have} no kernel; PyTorch drops those that run outside its recording",
)
_GRID, _BLOCK = Argument("text", "pytorch grid"), Argument("text", "pytorch block")
_TRIPLE = re.compile(r"\[\d{1,12},\d{1,12},\d{1,12}\]")
_GRID_IN_THREADS = re.compile(r"hip(Ext|Hcc)ModuleLaunchKernel")  # every other launch gives its grid in blocks
_LAUNCH = re.compile(r"(cuda|cu|hip)\w*Launch(Cooperative)?Kernel\w*")


def _is_named(batch: Batch, pattern: re.Pattern[str]) -> Mask:
    """Which spans are API calls whose recorded name matches."""
    names, categories = batch.vocabulary.names, batch.vocabulary.categories
    return batch.where(
        lambda name, category: (
            categories[category].kind == "api" and bool(pattern.fullmatch(names[name].original or ""))
        )
    )


def counting_launches(batches: Iterable[Batch], reading: Reading) -> Iterator[Batch]:
    """The same batches. Matching launches to kernels would slow every profile, so only their numbers are compared.

    All names and categories must be known already.
    """
    vocabulary, kernels, launches = reading.vocabulary, 0, 0
    may_launch = {"kernel", "api"} <= {category.kind for category in vocabulary.categories}
    known = vocabulary.names if may_launch else ()
    names = [at for at, name in enumerate(known) if _LAUNCH.fullmatch(name.original or "")]
    for batch in batches:
        if names:
            kernels += int(np.count_nonzero(batch.is_of(["kernel"])))
            launches += int(np.count_nonzero(among(batch["name"], names) & batch.is_of(["api"])))
        yield batch
    if kernels:  # a trace without any was recorded for the host alone
        reading.note(NO_KERNELS, max(launches - kernels, 0))


def ask_for_grids(reading: Reading) -> bool:
    """Whether `grid_size` is wanted. If so, the arguments from which it follows are read too."""
    is_wanted = any(argument.key == "grid_size" for argument in reading.arguments)
    reading.arguments += [each for each in (_GRID, _BLOCK, CORRELATION) if is_wanted and each not in reading.arguments]
    return is_wanted


def has_grids_in_threads(reading: Reading) -> bool:
    return any(_GRID_IN_THREADS.fullmatch(name.original or "") for name in reading.vocabulary.names)


def launches_in_threads(batches: Iterable[Batch]) -> Ints:
    """The correlation ids of the launches that give their grid in threads."""
    ids = [batch[CORRELATION][_is_named(batch, _GRID_IN_THREADS)] for batch in batches]
    return np.unique(np.concatenate([[MISSING], *ids]))[1:]


def with_grid_sizes(batch: Batch, in_threads: Ints, reading: Reading) -> Batch:
    """`grid_size` counts threads in every other input, where PyTorch's `grid` mostly counts blocks."""
    values, has_grid = reading.vocabulary.values, np.flatnonzero(batch[_GRID] != MISSING)
    grids = batch[_GRID][has_grid]
    has_grid = has_grid[np.isin(grids, [grid for grid in np.unique(grids).tolist() if _TRIPLE.fullmatch(values[grid])])]
    blocks = np.where(np.isin(batch[CORRELATION][has_grid], in_threads), -1, batch[_BLOCK][has_grid])
    groups, firsts = Groups(2).look_up([batch[_GRID][has_grid], blocks])
    sizes = [
        _threads(values[grid], "[1,1,1]" if block == -1 else "" if block == MISSING else values[block])
        for grid, block in zip(batch[_GRID][has_grid][firsts].tolist(), blocks[firsts].tolist(), strict=True)
    ]
    for argument in (argument for argument in reading.arguments if argument.key == "grid_size"):
        words = [MISSING if size is None else _word(size, argument, reading) for size in sizes]
        batch[argument][has_grid] = np.array(words, np.int64)[groups]
    return batch.having({each: None for each in (_GRID, _BLOCK, CORRELATION) if each not in reading.request.needs})


@functools.lru_cache(maxsize=4096)
def _threads(grid: str, block: str) -> list[int] | None:
    if not _TRIPLE.fullmatch(block):
        return None
    return [blocks * threads for blocks, threads in zip(json.loads(grid), json.loads(block), strict=True)]


def _word(size: list[int], argument: Argument, reading: Reading) -> int:
    if argument.form == "number":
        return int(np.float64(math.prod(size)).view(np.int64))
    return reading.value(f"({','.join(map(str, size))})")
