"""Single calls as a table that comes in pieces."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from flatstat._model.arrays import Array, Ids, Mask


class Labelled(NamedTuple):
    """The column of a key. Call `i` has `labels[groups[i]]`, so that each label is converted only once."""

    labels: list[Any]
    groups: Ids

    def is_empty(self) -> bool:
        return not any(self.labels)


class Numbers(NamedTuple):
    values: Array
    present: Mask | None = None  # which calls have a value, unless all always do

    def is_empty(self) -> bool:
        return self.present is not None and not self.present.any()


Piece = dict[str, Labelled | Numbers]  # by column
Types = Mapping[str, type]  # by column: str, int or float
