"""Applies the filters to each name and category once, as it enters the vocabulary."""

import functools
import re
from collections.abc import Callable, Iterable

from flatstat._model.arrays import Mask
from flatstat._model.batches import Batch
from flatstat._model.communication import ENCLOSING
from flatstat._model.kinds import Category
from flatstat._model.names import OTHER, STEP, demangle
from flatstat._model.vocabulary import Name, Trait, Vocabulary
from flatstat._native._core import NameTable
from flatstat._query.filters import Selection
from flatstat._query.presence import Presence

DEFAULT_MAX_NAMES = 100_000
_SKIPPING_NAMES = 610_000  # --skip-first must tell all names apart; with the slack of its table, that is a million
# Unless options go by name, a name has no trait and is shown as recorded if it holds none of these, in any letter case.
# Formats respell the last but one.
TELLING_WORDS = ("step#", "nccl", "mpi_", "hcom_", OTHER)


def _matcher(patterns: Iterable[str]) -> Callable[[str], bool]:
    compiled = [re.compile(pattern) for pattern in patterns]

    def matches(name: str) -> bool:  # users see a name demangled, so either form counts
        return any(pattern.search(name) or pattern.search(demangle(name)) for pattern in compiled)

    return matches


class SelectingVocabulary(Vocabulary):
    """A vocabulary that knows which calls the filters keep, and that stays bounded however many names it meets.

    Its limit is looser than --max-names, because it also sees names that make no row. `Summary` applies the exact one.
    """

    def __init__(self, selection: Selection, max_names: int) -> None:
        self.selection, self.renames = selection, bool(selection.rename or selection.names)
        self.has_lost_unselected = False  # whether a name that the filters leave out has become [other]
        self._rules = [(re.compile(pattern), text) for pattern, text in selection.rename]
        self._included, self._excluded = _matcher(selection.include), _matcher(selection.exclude)
        self._within = _matcher([selection.within] if selection.within else [])
        self._step = _matcher([selection.step]) if selection.step else STEP.fullmatch
        self._categories = {word.lower() for word in selection.category}
        self._is_plain = selection.described().keys() <= {"category", "kind", "skip_first", "workload"}
        self._limit = max(max_names, _SKIPPING_NAMES if selection.skip_first else DEFAULT_MAX_NAMES) * 11 // 10
        self._remembered: set[str] = set()  # other names, which may yet be wanted as a parent or for --link
        self.presence = Presence(selection)
        super().__init__(NameTable(self._limit, TELLING_WORDS if self._is_plain else ()))

    @property
    def is_full(self) -> bool:
        """Whether names have begun to turn into [other]."""
        return self.cutoff is not None or len(self._remembered) >= self._limit

    def describe(self, text: str) -> Name:
        traits = Trait.STEP * bool(self._step(text)) | Trait.COMMUNICATION * bool(ENCLOSING.fullmatch(text))
        if self._is_plain:
            shown = self.selection.normalize_name(text)
            return Name(shown, text, True, traits) if self._admit(shown) else Name(OTHER, None, True, traits)
        selection, renamed = self.selection, text
        for pattern, replacement in self._rules:
            renamed = pattern.sub(replacement, renamed)
        shown = selection.normalize_name(renamed)
        forms = (shown, renamed) if STEP.fullmatch(renamed) else (shown,)
        selected = (not selection.include or any(map(self._included, forms))) and not any(map(self._excluded, forms))
        spellings = (text, shown, demangle(text))
        traits |= Trait.START * (selection.start in spellings) | Trait.END * (selection.end in spellings)
        if self._within(text) or self._within(shown):
            traits |= Trait.WITHIN
        if selection.step and self._step(shown):
            traits |= Trait.STEP
        if not (self._admit(shown) if selected else self._remember(shown)):
            shown, self.has_lost_unselected = OTHER, self.has_lost_unselected or not selected
        has_original = shown == text or (shown != OTHER and (len(forms) > 1 or self._remember(text)))
        if not has_original:
            self.presence.meet_name(text)
        return Name(shown, text if has_original else None, selected, traits)

    def keeps(self, name_id: int, category_id: int, or_sampled: bool = False) -> bool:
        """Whether such calls pass the filters. With `or_sampled`, stack samples pass without being asked for."""
        is_wanted = self.names[name_id].selected and self._keeps_category(self.categories[category_id], or_sampled)
        return is_wanted and (not self.selection.kind or self.kind(name_id, category_id) in self.selection.kind)

    def kept(self, batch: Batch, or_sampled: bool = False) -> Mask:
        """Which entries pass the filters."""
        if self.selection.include or self.selection.exclude or self.selection.kind:
            return batch.where(lambda name, category: self.keeps(name, category, or_sampled))
        return ~batch.where_category(lambda category: not self._keeps_category(category, or_sampled))

    def _keeps_category(self, category: Category, or_sampled: bool) -> bool:
        if self._categories:  # Chrome gives a span several categories, joined by commas
            return not category.hidden and not self._categories.isdisjoint(category.text.lower().split(","))
        return not category.hidden and (or_sampled or not category.sampled)

    def _remember(self, name: str) -> bool:
        if len(self._remembered) < self._limit:
            self._remembered.add(name)
        return name in self._remembered

    def _admit(self, name: str) -> bool:
        """Whether the name may get a row."""
        is_admitted = self.name_table.admit(name)
        if dropped := self.name_table.take_dropped():
            self._forget(set(dropped))
        return is_admitted

    def _forget(self, shown: set[str]) -> None:
        """Frees these names. Their ids stay valid, and stand for [other] from now on."""
        other = functools.cache(lambda selected, traits: Name(OTHER, None, selected, traits))
        for name in [name for name in self._name_ids if name.shown in shown]:
            self.presence.meet_name(name.original)
            self._names[self._name_ids.pop(name)] = other(name.selected, name.traits)
            self._first_shown.pop(name.shown, None)
