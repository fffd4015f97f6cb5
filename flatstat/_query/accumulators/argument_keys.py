"""The keys of the arguments that the inputs have."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Self, cast

from flatstat._model.arrays import Ids
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.needs import Need, Watched
from flatstat._query.presence import VARIES, Found, Owned, Presence
from flatstat._query.selecting import SelectingVocabulary
from flatstat._query.survey import KEY_SURVEY

_FEW_LAUNCHERS = 3


@dataclass(eq=False)
class ArgumentKeys(Accumulator):
    """It holds nothing for each row, and so fits any query. The keys are spelled as they were recorded."""

    name = "argument_keys"
    watched: Callable[[str], bool] | None = None  # the names of which no key may be missed, if not all
    _found: Found = state(Found)
    _presence: Presence | None = state(lambda: None)  # of the scan, until it is closed

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        return (KEY_SURVEY, Watched(self.watched)) if self.watched else (KEY_SURVEY,)

    def add(self, spans: Measured, /) -> None:
        self._presence = cast(SelectingVocabulary, spans.batch.vocabulary).presence

    def merge(self, rows: Ids, other: Self, /) -> None:
        self._found.merge(other._found)

    def close(self, size: int, /) -> None:
        if self._presence:
            self._presence.add_to(self._found)
        self._presence = None

    def present(self, draft: Draft, /) -> None:
        pass

    def all(self) -> set[str]:
        return {*self._found.offered("key"), *(each.key for each in self._found.owned)}

    def of_calls(self, names: Collection[str]) -> set[str]:
        """The keys in which calls of one of these names may differ."""
        owned = [each for each in self._found.owned if each.name in names]
        return {*self._found.offered("key"), *(key for _, key in _varying(owned))}

    def of_many_launchers(self) -> set[str]:
        """The keys that are worth asking for before the launchers are known, as the shapes of all operators are."""
        launchers = Counter(key for _, key in _varying(each for each in self._found.owned if each.may_launch))
        return {*self._found.offered("key"), *(key for key, count in launchers.items() if count > _FEW_LAUNCHERS)}


def _varying(owned: Iterable[Owned]) -> list[tuple[str, str]]:
    """The names and keys that have more than one value, or that only some calls have."""
    values: dict[tuple[str, str], int] = {}
    for name, key, value, _ in owned:
        if values.setdefault((name, key), value) != value:
            values[name, key] = VARIES
    return [(name, key) for (name, key), value in values.items() if value == VARIES or (name, "") in values]
