"""Decides which calls are matched, and which matches are doubtful."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from flatstat._analyses.asking import query_of
from flatstat._model.arrays import Ints, Mask
from flatstat._model.errors import FlatstatError
from flatstat._model.names import base_name
from flatstat._model.notices import Notices, Topic
from flatstat._model.tracks import Rank, numbered
from flatstat._query.accumulators import collectives as rows
from flatstat._query.accumulators.collective_calls import Collective
from flatstat._query.accumulators.collectives import Collectives, Matched, code
from flatstat._query.accumulators.coverage import Coverage
from flatstat._query.filters import Selection
from flatstat._query.summary import Summary
from flatstat._session.session import Session

BACKLOG = Topic("backlog", "{n} collective {call was|calls were} launched before the recording began, and left out")
LONE = Topic("lone_collectives", "{n} {call was|calls were} left out, as no other rank has the collective")
UNEQUAL = Topic(
    "unequal_collectives",
    "{n} {call was|calls were} left out, as the ranks have different counts of a collective and no sequence numbers",
)
UNMATCHED = Topic("unmatched_calls", "{n} {call was|calls were} left out, as another rank lacks {it|them}")
ABSENT = Topic("unmatched_ranks", "{n} {rank has|ranks have} no matched call, and so no row")
DOUBTFUL = Topic(
    "doubtful_match",
    "the match of {n} {call|calls} is doubtful: {it does|they do} not end together on all ranks, as when the ranks "
    "were recorded over different times, or form groups that were not recorded",
)
_OTHER_STEPS = (
    "the ranks were recorded over different steps, so calls without sequence numbers are matched doubtfully or not "
    "at all; choose steps that all have, as in --within 'Step#{}$'"
)
_JITTER = 100_000  # nanoseconds by which the ends of one call may differ, besides what its length explains
_DRIFT = 1e-3  # between two clocks
_OFF_BEATS = 0.2  # with this share of its beats off, a whole collective is doubtful


class NoAnswerError(FlatstatError):
    """The inputs were read, but are not the ranks of one run with collectives."""


class Waits(NamedTuple):
    """The matched calls of one collective. Here ranks are numbers."""

    collective: Collective
    ids: Ints
    calls: Ints  # as in `Matched`
    longest: Ints  # wait of each call
    is_doubtful: Mask
    waited: dict[int, Ints]  # by rank, in each portion of the calls

    def by_last(self, values: Ints) -> dict[int, int]:
        """Sums a value of each call by the rank that came last."""
        ranks, groups = np.unique(self.calls[rows.LAST], return_inverse=True)
        sums = np.zeros(len(ranks), np.int64)
        np.add.at(sums, groups, values)
        return dict(zip(ranks.tolist(), sums.tolist(), strict=True))


def settled(session: Session, summary: Summary, selection: Selection, notices: Notices) -> list[Waits]:
    """Reads the inputs again if the first pass has added up calls that turned out to have no match."""
    first: Collectives = summary.accumulators[Collectives.name]
    numbers = numbered(summary.ranks)
    _check_distinct(session, numbers)
    notices.add(BACKLOG, first.backlog)
    matched = {key: own for key, own in sorted(first.matched.items()) if _can_match(key, own, notices)}
    codes = {code(rank, stated): numbers[rank] for rank, stated in summary.ranks.items()}
    has_extra = any(member.calls > len(own.ids) for own in matched.values() for member in own.members.values())
    if has_extra or [codes[each] for each in sorted(codes)] != sorted(codes.values()):  # or ties went the wrong way
        again = Collectives(wanted={key: own.ids for key, own in matched.items()}, numbers=numbers)
        matched = session.run(query_of(selection, again)).accumulators[again.name].matched
        codes = {number: number for number in numbers.values()}
    known = np.array(sorted(codes.items())).T
    differs = False if selection.within else _note_steps(first, summary.accumulators[Coverage.name], notices)
    waits = []
    for collective, (ids, calls, members) in sorted(matched.items()):
        calls[[rows.LAST, rows.WAITER]] = known[1, known[0].searchsorted(calls[[rows.LAST, rows.WAITER]])]
        is_doubtful = _doubtful(calls)
        notices.add(DOUBTFUL, int(is_doubtful.sum()), _label(collective))
        is_doubtful |= differs and not all(member.is_numbered for member in members.values())
        shortest = rows.portion_sums(calls[rows.SHORTEST])
        waited = {numbers[rank]: member.totals - shortest for rank, member in members.items()}
        waits.append(Waits(collective, ids, calls, calls[rows.LONGEST] - calls[rows.SHORTEST], is_doubtful, waited))
    absent = set(numbers.values()).difference(*(each.waited for each in waits))
    notices.add(ABSENT, len(absent) * bool(waits), *map(str, absent))
    return waits


def _check_distinct(session: Session, numbers: Mapping[Rank, int]) -> None:
    seen: dict[int, Rank] = {}
    for rank, number in numbers.items():
        if (other := seen.setdefault(number, rank)) != rank:
            one, two = (session.recordings[each.recording].files[0].name for each in (other, rank))
            raise NoAnswerError(f"{one} and {two} both hold rank {number}; give the ranks of one run")


def _label(collective: Collective) -> str:
    return base_name(collective.shown) + f" in group {collective.group}" * bool(collective.group)


def _can_match(collective: Collective, matched: Matched, notices: Notices) -> bool:
    """Counts the calls that are left out."""
    members = matched.members.values()
    calls, numbering = sum(member.calls for member in members), {member.is_numbered for member in members}
    if len(members) < 2:
        notices.add(LONE, calls, _label(collective))
    elif numbering != {True} and (len(numbering) > 1 or len({member.calls for member in members}) > 1):
        notices.add(UNEQUAL, calls, _label(collective))
    else:
        notices.add(UNMATCHED, calls - len(members) * len(matched.ids), _label(collective))
        return len(matched.ids) > 0
    return False


def _note_steps(collectives: Collectives, coverage: Coverage, notices: Notices) -> bool:
    """Whether the ranks' numbered steps differ. The k-th calls of a regular loop would then seem to end together."""
    ranges = set(coverage.steps.values())
    members = (member for each in collectives.matched.values() for member in each.members.values())
    if len(ranges) < 2 or all(member.is_numbered for member in members):
        return False
    notices.add(Topic("different_steps", _OTHER_STEPS.format(max(first for first, _ in ranges))))
    return True


def _doubtful(calls: Ints) -> Mask:
    """Calls that end together have the same time between their ends on every rank, whatever the clocks' offset.

    A beat is off if it differs by more than the two calls' own work explains, and by enough to matter for their waits.
    """
    shortest, waits = calls[rows.SHORTEST], calls[rows.LONGEST] - calls[rows.SHORTEST]
    slack = 2 * shortest + waits / 4
    least, greatest = calls[rows.LEAST_BEAT, 1:], calls[rows.GREATEST_BEAT, 1:]
    is_off = greatest - least > slack[1:] + slack[:-1] + _JITTER + _DRIFT * np.abs(greatest)
    if len(is_off) and is_off.mean() >= _OFF_BEATS:
        return np.ones(len(waits), np.bool_)
    is_doubtful: Mask = np.append(True, is_off) & np.append(is_off, True) & bool(len(is_off))
    return is_doubtful
