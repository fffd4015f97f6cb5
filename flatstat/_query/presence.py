"""Finds out which filters and arguments match anything in the inputs, and what is there to offer in their place."""

import re
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from flatstat._model.arrays import MISSING
from flatstat._model.batches import Argument, Batch
from flatstat._model.names import STEP, demangle, priority
from flatstat._native._core import Groups
from flatstat._query.filters import Selection

MAX_TEXTS = 10_000  # of each sort
_MAX_LENGTH = 1000
_MAX_OWNED = 1 << 18
VARIES = 0

# For each filter, the sort of text that it chooses among.
SORTS = {
    "include": "name",
    "exclude": "name",
    "within": "name",
    "step": "name",
    "rename": "name",
    "category": "category",
    "kind": "kind",
}


class Wish(NamedTuple):
    """One pattern, word, rule or argument that a user has asked for."""

    option: str  # a filter, or else the form of an argument
    text: str
    position: int = 0  # of a rule, since each works on what the earlier ones leave


class Owned(NamedTuple):
    """What a survey tells: calls of this name have an argument with this key."""

    name: str
    key: str  # empty, to say that they differ in which keys they have
    value: int  # a hash of the value that they all have in one file, or `VARIES`
    may_launch: bool  # they are operators, ranges or frames


def wishes_of(selection: Selection) -> list[Wish]:
    wishes = [Wish("rename", regex, position) for position, (regex, _) in enumerate(selection.rename)]
    for option in ("include", "exclude", "category", "kind"):
        wishes += [Wish(option, text) for text in dict.fromkeys(getattr(selection, option))]
    return wishes + [Wish(option, text) for option in ("within", "step") if (text := getattr(selection, option))]


@dataclass
class Found:
    """The wishes that something matched, and some of the texts that are present. They merge in any order."""

    matched: set[Wish] = field(default_factory=set)
    texts: dict[str, set[str]] = field(default_factory=dict)  # by sort
    has_calls: bool = False
    owned: set[Owned] = field(default_factory=set)

    def own(self, owned: Iterable[Owned]) -> None:
        """Past a limit, the keys count as those of any name."""
        self.owned.update(owned)
        if len(self.owned) > _MAX_OWNED:
            self.offer("key", (each.key for each in self.owned))
            self.owned = set()

    def offer(self, sort: str, texts: Iterable[str]) -> None:
        known = self.texts.setdefault(sort, set())
        known.update(text[:_MAX_LENGTH] for text in texts if text)
        if len(known) > 2 * MAX_TEXTS:
            self.texts[sort] = set(self.offered(sort))

    def offered(self, sort: str) -> list[str]:
        """Which of too many texts stay depends on the texts alone, and so not on the order of the files."""
        return sorted(self.texts.get(sort, ()), key=lambda text: (priority(text), text))[:MAX_TEXTS]

    def merge(self, other: "Found") -> None:
        self.matched |= other.matched
        self.has_calls |= other.has_calls
        self.own(other.owned)
        for sort, texts in other.texts.items():
            self.offer(sort, texts)


class Presence:
    """Watches one scan. It stops looking for whatever has matched once, so sound options cost next to nothing."""

    def __init__(self, selection: Selection) -> None:
        self.wishes = wishes_of(selection)
        self._selection, self._found = selection, Found()
        self._rules = [(re.compile(regex), text) for regex, text in selection.rename]
        self._patterns = {wish: re.compile(wish.text) for wish in self.wishes if SORTS[wish.option] == "name"}
        self._words = [wish for wish in self.wishes if wish not in self._patterns]
        self._pairs = Groups(2)  # of a name and a category, that have been looked at
        self._lock = threading.Lock()  # a decoder may meet names and keys in a thread of its own

    def add_to(self, found: Found) -> None:
        with self._lock:
            found.merge(self._found)

    def meet_keys(self, keys: Iterable[str]) -> None:
        """Formats tell the keys of their arguments here, if any argument is requested."""
        with self._lock:
            self._found.offer("key", keys)

    def meet_owned(self, owned: Owned) -> None:
        with self._lock:
            self._found.own([owned])

    def meet_name(self, text: str | None, is_hidden: bool = False) -> None:
        """Tests a recorded name. The vocabulary calls this for those that it cannot keep until their calls come."""
        if text is None or not self._patterns:
            return
        forms = [text]  # before each rule, and at last as it is shown
        for regex, replacement in self._rules:
            forms.append(regex.sub(replacement, forms[-1]))
        shown = self._selection.normalize_name(forms[-1])
        with self._lock:
            for wish, regex in list(self._patterns.items()):
                subjects = [forms[wish.position]]
                if wish.option != "rename":
                    names = [text, shown] if wish.option in ("within", "step") else [] if is_hidden else [shown]
                    names += [forms[-1]] * bool(names and STEP.fullmatch(forms[-1]))
                    subjects = [*names, *map(demangle, names)]
                if any(map(regex.search, subjects)):
                    self._found.matched.add(wish)
                    del self._patterns[wish]
            if not is_hidden:
                self._found.offer("name", [shown])
            if not is_hidden and self._rules:
                self._found.offer("recorded name", [text])

    def meet(self, batch: Batch) -> None:
        found = self._found
        found.has_calls |= len(batch) > 0
        for column in batch.columns:
            if isinstance(column, Argument) and column.form != "id":
                wish = Wish(column.form, column.key)
                if wish not in found.matched and np.any(batch[column] != MISSING):
                    found.matched.add(wish)
        if not self._patterns and not self._words:
            return
        firsts = self._pairs.look_up([batch["name"], batch["category"]])[1]
        vocabulary, present = batch.vocabulary, set()
        for name_id, category_id in zip(
            batch["name"][firsts].tolist(), batch["category"][firsts].tolist(), strict=True
        ):
            category = vocabulary.categories[category_id]
            self.meet_name(vocabulary.names[name_id].original, category.hidden)
            if self._words and not category.hidden:
                present |= {("category", word) for word in category.text.split(",")}
                if self._selection.category or not category.sampled:
                    present.add(("kind", vocabulary.kind(name_id, category_id)))
        self._meet_words(present)

    def _meet_words(self, present: set[tuple[str, str]]) -> None:
        lowered = {(sort, word.lower()) for sort, word in present}
        with self._lock:
            for sort, word in present:
                self._found.offer(sort, [word])
            self._found.matched.update(wish for wish in self._words if (wish.option, wish.text.lower()) in lowered)
            self._words = [wish for wish in self._words if wish not in self._found.matched]
