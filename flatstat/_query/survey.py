"""Learns which arguments the calls of each name have. `core/survey.hpp` does the looking."""

import sys

from flatstat._model.batches import Argument
from flatstat._model.vocabulary import Trait
from flatstat._query.needs import Need, Watched
from flatstat._query.presence import Owned
from flatstat._query.selecting import SelectingVocabulary

# No call has this argument. Asking for it makes a format of tables tell all their keys, and a decoder run a survey.
KEY_SURVEY = Argument("text", "survey of keys")


class KeySurvey:
    """What a decoder talks to. Name 0 stands for any name."""

    def __init__(self, vocabulary: SelectingVocabulary, needs: tuple[Need, ...]) -> None:
        self._vocabulary = vocabulary
        self._tests = [need.test for need in needs if isinstance(need, Watched)]

    def watches(self, names: list[int]) -> list[bool]:
        """For each name, whether every call must be looked at."""
        return list(map(self._is_watched, names))

    def _is_watched(self, name: int) -> bool:
        shown = self._vocabulary.names[name].shown
        for test in self._tests if name else ():
            if test(shown):
                return True
        return not self._tests

    def tell(self, key: str, name: int, category: int, value: int) -> None:
        vocabulary = self._vocabulary
        if name:
            may_launch = bool(vocabulary.category_traits.array[category] & (Trait.OPERATOR | Trait.FRAME))
            vocabulary.presence.meet_owned(Owned(vocabulary.names[name].shown, sys.intern(key), value, may_launch))
        else:
            vocabulary.presence.meet_keys([key])
