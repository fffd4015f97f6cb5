"""A question to the inputs, as plain data that can be sent to a worker."""

from typing import NamedTuple

from flatstat._model.options import flag
from flatstat._query import fields
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.filters import FILTERS, Selection
from flatstat._query.needs import Need, closure
from flatstat._query.selecting import DEFAULT_MAX_NAMES


class Query(NamedTuple):
    selection: Selection
    by: tuple[str, ...]
    metric: str = "duration"
    accumulators: tuple[Accumulator, ...] = ()  # empty ones, which each summary copies
    max_names: int = DEFAULT_MAX_NAMES

    def needs_by_option(self) -> dict[str, tuple[Need, ...]]:
        """What each filter and field needs, under the words with which a user asks for it."""
        return {
            **{flag(name): FILTERS[name].needs for name in self.selection.described()},
            **{f"--by {name}": fields.key(name).needs for name in self.by},
            f"--metric {self.metric}": fields.metric(self.metric).needs,
        }

    def needs(self) -> tuple[Need, ...]:
        groups = (*self.needs_by_option().values(), *(accumulator.needs for accumulator in self.accumulators))
        return closure(need for group in groups for need in group)
