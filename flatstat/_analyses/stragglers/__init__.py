"""Which rank do the others wait for, and why?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import numpy as np

from flatstat._analyses.asking import ask, heading, session_of
from flatstat._analyses.options import Inputs, ScanKeywords
from flatstat._analyses.profile import TOP
from flatstat._analyses.stragglers.causes import causes_of
from flatstat._analyses.stragglers.matching import NoAnswerError, Waits, settled
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.notices import Notices
from flatstat._model.options import Option, Options, Texts, whole, words
from flatstat._model.profile import Row
from flatstat._model.straggler_table import Blame, StragglerTable, WaitMap
from flatstat._model.tracks import numbered
from flatstat._query.accumulators.collective_calls import REPEATS
from flatstat._query.accumulators.collectives import LAST, Collectives, portions
from flatstat._query.accumulators.coverage import Coverage
from flatstat._query.summary import Summary
from flatstat._reporters import scale
from flatstat._session.session import Session

_COLUMNS = ("calls", "last", "waited", "caused", "doubtful")
_NOTABLE = 0.05  # of the length of a rank's recording
_STANDS_OUT = 3  # times the mean of the ranks that cause less
_BEYOND_NOISE = 0.2  # of the recording; a smaller share must also be no chance
_DEVIATIONS = 3.5
_OUTLIER = 10  # times the median wait


def _keys(flag: str, value: Any) -> tuple[str, ...]:
    keys = tuple(dict.fromkeys(word.lower() for word in words(flag, value or "rank")))
    if "rank" not in keys or not set(keys) <= {"name", "group", "rank"}:
        raise UsageError(f"{flag} {','.join(keys)}: give rank, alone or with name or group")
    return keys


class StragglersKeywords(ScanKeywords, total=False):
    by: Annotated[
        Texts,
        Option("What to measure", "KEYS", "rank, alone or with name or group.", _keys, True, ("name", "group", "rank")),
    ]
    top: Annotated[int | None, Option("Output", "N", "Only the first N rows; 0 shows all.", whole(0))]


def stragglers(inputs: Inputs, options: Options, output: str | None = None) -> StragglerTable:
    notices = Notices()
    with session_of(inputs, options, notices, "stragglers", output) as session:
        session.keep_pipes()
        summary = ask(session, options, notices, Collectives(), Coverage())
        try:
            return table_of(session, summary, options, notices)
        except FlatstatError as error:
            error.notices = notices.finish()
            raise


def table_of(session: Session, summary: Summary, options: Options, notices: Notices) -> StragglerTable:
    """`summary` has `Collectives` and `Coverage`.

    It may read the inputs again, and reads the ranks of the costliest calls once more for the causes.
    """
    about, numbers = heading(session, options), numbered(summary.ranks)
    collectives: Collectives = summary.accumulators[Collectives.name]
    if len(numbers) < 2:
        raise NoAnswerError(
            f"{about['title']}: holds one rank, which has nobody to wait for; record every rank, and give their files "
            "together"
        )
    if not collectives.matched:
        chosen = f" with {' '.join(about['selection'])}" * bool(about["selection"])
        raise NoAnswerError(
            f"{about['title']}: there are no collectives{chosen}; record the kernels of NCCL or RCCL, HCCL's operators "
            "or the calls of MPI, as with ProfilerActivity.CUDA in PyTorch or nsys profile -t cuda,mpi"
        )
    waits = settled(session, summary, options.selection, notices)
    members = {number for each in waits for number in each.waited}
    length = summary.accumulators[Coverage.name].length({rank for rank in numbers if numbers[rank] in members})
    late = tuple(_late(waits, length))
    rows = _rows(waits, options.by)
    omitted = len(rows[options.top or len(rows) :])
    notices.add(TOP, omitted)
    return StragglerTable(
        keys=options.by,
        columns=(*options.by, *_COLUMNS),
        rows=rows[: len(rows) - omitted],
        causes=causes_of(session, options.selection, waits, numbers, late),
        notices=notices.finish(),
        ranks=len(numbers),
        matched=sum(len(each.longest) for each in waits),
        late=late,
        conclusion=" ".join(each.message for each in late[:3]) or _without_blame(waits, length),
        maps=tuple(map(_map_of, waits)),
        omitted=omitted,
        **about,
    )


def _rows(waits: Sequence[Waits], by: tuple[str, ...]) -> list[Row]:
    sums: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0] * len(_COLUMNS))
    for each in waits:
        last, caused = each.by_last(np.ones_like(each.longest)), each.by_last(each.longest)
        doubtful = int(each.is_doubtful.sum())
        for rank, waited in each.waited.items():
            labels = {"name": each.collective.shown, "group": each.collective.group, "rank": rank}
            own = sums[tuple(labels[key] for key in by)]
            for at, value in enumerate(
                (len(each.longest), last.get(rank, 0), int(waited.sum()), caused.get(rank, 0), doubtful)
            ):
                own[at] += value
    rows = [dict(zip((*by, *_COLUMNS), (*key, *sums[key]), strict=True)) for key in sorted(sums)]
    return sorted(rows, key=lambda row: -row["caused"])


def _map_of(waits: Waits) -> WaitMap:
    ranks, name, group = sorted(waits.waited), waits.collective.shown, waits.collective.group
    firsts, waited = waits.ids[portions(len(waits.ids))] // REPEATS, np.stack([waits.waited[rank] for rank in ranks])
    return WaitMap(name, group, len(waits.ids), int(waits.is_doubtful.sum()), ranks, firsts, waited)


def _caused(waits: Sequence[Waits]) -> Mapping[int, int]:
    """By each rank, in the calls whose match is sure."""
    caused = dict.fromkeys((rank for each in waits for rank in each.waited), 0)
    for each in waits:
        for rank, time in each.by_last(each.longest * ~each.is_doubtful).items():
            caused[rank] += time
    return caused


def _late(waits: Sequence[Waits], length: float) -> Iterator[Blame]:
    """Somebody is always last. A rank is blamed only if that costs much, and far more than with a typical rank."""
    caused = _caused(waits)
    ordered = sorted(caused, key=lambda rank: (-caused[rank], rank))
    for place, rank in enumerate(ordered[: len(ordered) // 2]):
        if not length or caused[rank] < max(_NOTABLE * length, caused[ordered[0]] / 4):
            return
        share, usual = caused[rank] / length, np.mean([caused[other] for other in ordered[place + 1 :]])
        if caused[rank] >= _STANDS_OUT * usual and (share >= _BEYOND_NOISE or _is_no_chance(waits, rank)):
            time = scale.duration(caused[rank])
            message = f"Rank {rank} keeps the others waiting for {time}, {share:.0%} of the recording."
            yield Blame(rank, caused[rank], share, message)


def _is_no_chance(waits: Sequence[Waits], rank: int) -> bool:
    """Whether it causes far more than if a random rank were last in each call, or a wait unlike all usual ones."""
    own = [each for each in waits if rank in each.waited]
    costs = np.concatenate([each.longest[~each.is_doubtful] for each in own]).astype(np.float64)
    is_last = np.concatenate([each.calls[LAST, ~each.is_doubtful] == rank for each in own])
    chances = np.concatenate([np.full(np.count_nonzero(~each.is_doubtful), 1 / len(each.waited)) for each in own])
    surplus, deviation = (costs * (is_last - chances)).sum(), np.sqrt((costs**2 * chances * (1 - chances)).sum())
    return bool(surplus >= _DEVIATIONS * deviation or costs[is_last].max() >= _OUTLIER * np.median(costs))


def _without_blame(waits: Sequence[Waits], length: float) -> str:
    caused = _caused(waits)
    sure, doubtful = sum(caused.values()), sum(int(each.longest[each.is_doubtful].sum()) for each in waits)
    if not waits:
        return "No call could be matched across ranks."
    if doubtful > sure or all(each.is_doubtful.all() for each in waits):
        return "No rank can be blamed, since the match is doubtful."
    share = f"{scale.duration(sure)}, {scale.percent(100 * sure / max(length, 1))}% of the recording"
    most = "".join(f" Rank {rank} causes most of that" for rank, time in caused.items() if 3 * time > 2 * sure)
    if sure < _NOTABLE * length:
        return f"The ranks wait little for each other: {share}.{most}{'.' * bool(most)}"
    if most:
        return f"The ranks wait for each other for {share}.{most}, but that may be chance; record more steps."
    return f"The ranks wait for each other for {share}. No one rank stands out: they take turns at being last."
