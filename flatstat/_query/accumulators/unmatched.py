"""A notice for each filter and argument that matches nothing in any input."""

from dataclasses import dataclass
from typing import Self, cast

from flatstat._model.arrays import Ids
from flatstat._model.batches import Argument
from flatstat._model.names import printable
from flatstat._model.notices import Notices, Topic, escape_template
from flatstat._model.options import Options, flag
from flatstat._query import fields, stages
from flatstat._query.accumulators.base import Accumulator, Draft, Measured, state
from flatstat._query.presence import SORTS, Found, Presence, Wish, wishes_of
from flatstat._query.selecting import SelectingVocabulary

_MAX_LISTED = 8
_MAX_SHOWN = 100  # characters of a text that is offered
_PLURALS = {"name": "names", "recorded name": "names", "category": "categories", "kind": "kinds", "key": "arguments"}


@dataclass(eq=False)
class Unmatched(Accumulator):
    """It holds nothing for each row. Each wish is judged by itself, on all calls, whatever the others leave out."""

    name = "unmatched"
    needs = (stages.PRESENCE,)

    wishes: tuple[tuple[Wish, str], ...] = ()  # each with the words in which the user asked for it
    found: Found = state(Found)
    _presence: Presence | None = state(lambda: None)  # of the scan, until it is closed

    @classmethod
    def for_profile(cls, options: Options) -> Self | None:
        wishes = [(wish, _typed(wish, options)) for wish in wishes_of(options.selection)]
        needs = {f"--by {name}": fields.key(name).needs for name in options.by}
        needs[f"--metric {options.metric}"] = fields.metric(options.metric).needs
        for typed, own in needs.items():
            arguments = (need for need in own if isinstance(need, Argument) and need.form != "id")
            wishes += [(Wish(argument.form, argument.key), typed) for argument in arguments]
        return cls(tuple(wishes)) if wishes else None

    def add(self, spans: Measured, /) -> None:
        self._presence = cast(SelectingVocabulary, spans.batch.vocabulary).presence

    def add_totals(self, totals: Measured, /) -> None:
        self._presence = presence = cast(SelectingVocabulary, totals.batch.vocabulary).presence
        # A saved summary passes through no stage. What was applied when it was saved cannot be judged again.
        if "saved values" in totals.batch.columns:
            presence.meet(totals.batch)
            self.found.matched.update(wish for wish, _ in self.wishes if wish not in presence.wishes)

    def merge(self, rows: Ids, other: Self, /) -> None:
        self.found.merge(other.found)

    def close(self, size: int, /) -> None:
        if self._presence:
            self._presence.add_to(self.found)
        self._presence = None
        if all(wish in self.found.matched for wish, _ in self.wishes):
            self.found.texts.clear()

    def present(self, draft: Draft, /) -> None:
        self.report(draft.notices)

    def report(self, notices: Notices) -> None:
        for wish, typed in self.wishes if self.found.has_calls else ():
            if wish not in self.found.matched:
                code = "unmatched_filter" if wish.option in SORTS else "unknown_argument"
                notices.add(Topic(code, escape_template(printable(f"{typed} {self._complaint(wish)}"))))

    def _complaint(self, wish: Wish) -> str:
        from flatstat._query.nearest import nearest_names, nearest_words

        sort = "recorded name" if wish.option == "rename" else SORTS.get(wish.option, "key")
        present = self.found.offered(sort)
        if sort == "key" and wish.text in present:
            return f"matches nothing: no call has a {'number' if wish.option == 'number' else 'value'} for it"
        # A kind is never misspelt, since only the known ones are accepted.
        find = nearest_names if sort.endswith("name") else nearest_words
        if sort != "kind" and (near := find(wish.text, present)):
            return f"matches nothing; did you mean {_listed(near, ' or ')}?"
        if not present:
            return f"matches nothing; the calls have no {_PLURALS[sort]}" if sort != "key" else "matches nothing"
        if sort.endswith("name") and len(present) > _MAX_LISTED:
            return "matches nothing"
        more = (", ...; see `flatstat keys`" if sort == "key" else ", ...") * (len(present) > _MAX_LISTED)
        return f"matches nothing; the {_PLURALS[sort]} are {_listed(sorted(present)[:_MAX_LISTED], ', ')}{more}"


def _typed(wish: Wish, options: Options) -> str:
    text = "=".join(options.selection.rename[wish.position]) if wish.option == "rename" else wish.text
    return f"{flag(wish.option)} '{text}'" if SORTS[wish.option] == "name" else f"{flag(wish.option)} {text}"


def _listed(texts: list[str], joint: str) -> str:
    return joint.join(f"'{text[:_MAX_SHOWN]}{'...' * (len(text) > _MAX_SHOWN)}'" for text in texts)
