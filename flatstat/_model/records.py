"""Named tuples in bulk."""

from collections.abc import Iterable, Sequence
from itertools import chain, repeat
from typing import Any, TypeVar

Record = TypeVar("Record", bound=tuple[Any, ...])


def records(sort: type[Record], fields: Iterable[tuple[Any, ...]]) -> list[Record]:
    """As `sort._make` for each, in a third of the time, since no Python runs for each. All fields must be given."""
    return list(map(tuple.__new__, repeat(sort), fields))


def columns_of(sort: type[Record], rows: Sequence[Record]) -> list[list[Any]]:
    """A list for each field. This is quicker than `zip(*rows)`, which makes an iterator for each row."""
    cells, width = list(chain.from_iterable(rows)), len(sort._fields)  # type: ignore[attr-defined]
    return [cells[at::width] for at in range(width)]
