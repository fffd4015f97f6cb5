"""Why was a rank late? Its lead-up to a call is set against that of the rank which waited longest."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from flatstat._analyses.asking import query_of
from flatstat._analyses.stragglers.matching import Waits
from flatstat._model.arrays import MISSING
from flatstat._model.step_table import Growth
from flatstat._model.straggler_table import LINKS, Blame, Cause, Reason
from flatstat._model.tracks import Rank
from flatstat._query.accumulators import collectives as rows
from flatstat._query.accumulators.collective_calls import REPEATS
from flatstat._query.accumulators.lead_ups import LeadUp, LeadUps, Spent, Stretch
from flatstat._query.filters import FILTERS, Selection
from flatstat._reporters import scale
from flatstat._session.session import Session

_CALLS = 3
_WORTH_ASKING = 0.1  # of the longest wait
_ROWS = 4
_MORE_WORK = 1.05  # times the calls of the rank that waited
_WORTH_LISTING = 0.05  # of the wait
_KEPT_FILTERS = {"rename", "names", "step", "workload"}  # the cause may lie in calls that were not chosen
_AT_LINK = {
    "operator": "before PyTorch called the operator",
    "launch": "between the operator and its CANN launch",
}


def causes_of(
    session: Session, selection: Selection, waits: Sequence[Waits], numbers: Mapping[Rank, int], late: Sequence[Blame]
) -> tuple[Cause, ...]:
    """For the costliest calls whose match is sure. Only their ranks are read again."""
    ranks = {number: rank for rank, number in numbers.items()}
    selection = selection.without(FILTERS.keys() - _KEPT_FILTERS)

    def compared(calls: Sequence[tuple[Waits, int, int]]) -> list[tuple[Cause, int | None]]:
        pairs = [_stretches(each.calls[:, at].tolist(), since, ranks) for each, at, since in calls]
        wanted = LeadUps(tuple(dict.fromkeys(stretch for pair in pairs for stretch in pair)))
        recordings = {stretch.rank.recording for stretch in wanted.stretches}
        found = session.run(query_of(selection, wanted), recordings).accumulators[wanted.name].found if calls else {}
        results = []
        for (each, at, since), pair in zip(calls, pairs, strict=True):
            own, waiter = (found.get(stretch, LeadUp()) for stretch in pair)
            cause = _cause(each, at, pair, (own, waiter))
            is_behind = cause.times["busy"] > cause.wait / 4 and own.pieces > waiter.pieces
            results.append((cause, waiter.stalled_until if is_behind and waiter.stalled_until != since else None))
        return results

    calls = _costliest(waits, late)
    first = compared([(each, at, int(each.calls[rows.WAITER_SINCE, at])) for each, at in calls])
    # A rank may compute on during a collective, as in DDP's backward pass. The late one is then still behind when that
    # ends, and seems to have more to do. Such a call is looked at again, from where both really were level.
    again = iter(compared([(*call, since) for call, (_, since) in zip(calls, first, strict=True) if since is not None]))
    return tuple(cause if since is None else _from_earlier(next(again)[0]) for cause, since in first)


def _from_earlier(cause: Cause) -> Cause:
    return cause._replace(
        message=f"{cause.message} This counts from before the previous collective, at which it was already behind."
    )


def _costliest(waits: Sequence[Waits], late: Sequence[Blame]) -> list[tuple[Waits, int]]:
    """Each rank that is blamed has its costliest call among them."""

    def greatest(count: int, rank: int | None) -> list[tuple[int, int, int]]:
        found = []
        for index, each in enumerate(waits):
            costs = each.longest * (~each.is_doubtful & (rank is None or each.calls[rows.LAST] == rank))
            found += [
                (-int(costs[at]), index, int(at)) for at in np.argsort(-costs, kind="stable")[:count] if costs[at]
            ]
        return sorted(found)[:count]

    top = greatest(_CALLS, None)
    top = [call for call in top if call[0] <= _WORTH_ASKING * top[0][0]]
    chosen = dict.fromkeys([*(call for each in late[:_CALLS] for call in greatest(1, each.rank)), *top])
    return [(waits[index], at) for _, index, at in sorted(list(chosen)[:_CALLS])]


def _stretches(call: list[int], since: int, ranks: Mapping[int, Rank]) -> tuple[Stretch, Stretch]:
    """Of the late rank and the waiter, by whose clock `since` is. The call ends on both at once, which aligns them."""
    late_since = since if since == MISSING else since + call[rows.LAST_END] - call[rows.WAITER_END]
    return (
        Stretch(ranks[call[rows.LAST]], late_since, call[rows.LAST_END] - call[rows.SHORTEST]),
        Stretch(ranks[call[rows.WAITER]], since, call[rows.WAITER_END] - call[rows.LONGEST]),
    )


def _cause(waits: Waits, at: int, stretches: Sequence[Stretch], lead_ups: Sequence[LeadUp]) -> Cause:
    (late, waiter), wait = lead_ups, int(waits.longest[at])
    lengths = [max(0, own.end - max(own.start, each.first)) for own, each in zip(stretches, lead_ups, strict=True)]
    grown = _grown(late, waiter, wait)
    busy, communicating = late.busy - waiter.busy, late.working - late.busy - waiter.working + waiter.busy
    if not late.has_work:  # the host alone tells whether it was held up in MPI
        communicating = sum(each.time - each.usual_time for each in grown["communication"])
    times = {"busy": busy, "communicating": communicating, "idle": lengths[0] - lengths[1] - busy - communicating}
    times["unrecorded"] = wait - sum(times.values())
    links = (
        {link: late.idle[link] - waiter.idle[link] for link in LINKS[:-1]} | {"task": busy} if late.idle.total() else {}
    )
    if links and not late.is_queued:
        links["launch"] += links.pop("operator")
    # A reason must account for half of the wait. The greatest recorded part is told even where it does not.
    part = max(("busy", "communicating", "idle"), key=times.__getitem__)
    reason, link, message = _reason(part, times[part], links, lead_ups, grown)
    told = grown[reason][:_ROWS]
    if times[part] < _WORTH_ASKING * wait:
        link, message, told = None, "", []
    chain = late.longest_idle[1] if message and reason == "host" else None
    if 2 * times["unrecorded"] >= wait and times["unrecorded"] > times[part]:
        opening = f"Its recording begins {scale.duration(times['unrecorded'])} later, for a cause that is not recorded."
        reason, message = (
            "before the recording",
            opening + f" Besides, {message[:1].lower()}{message[1:]}" * bool(message),
        )
    elif 2 * times[part] < wait:
        reason, message = "unclear", f"No one cause accounts for half of that. {message}".rstrip()
    return Cause(
        name=waits.collective.shown,
        group=waits.collective.group,
        call=int(waits.ids[at]) // REPEATS,
        rank=int(waits.calls[rows.LAST, at]),
        waiter=int(waits.calls[rows.WAITER, at]),
        wait=wait,
        start=stretches[0].end,
        reason=reason,
        message=message,
        times=times,
        link=link,
        links=links,
        chain=chain,
        rows=tuple(told),
    )


def _reason(
    part: str, amount: int, links: Mapping[str, int], lead_ups: Sequence[LeadUp], grown: Mapping[str, list[Growth]]
) -> tuple[Reason, str | None, str]:
    """What it means that the late rank spent `amount` more in this part, and at which link that was."""
    time, (late, waiter) = scale.duration(amount), lead_ups
    if part == "busy":
        more = f"had more to do, {late.pieces:,} calls against {waiter.pieces:,}"
        how = more if late.pieces > waiter.pieces * _MORE_WORK else "was slower"
        return "device", "task" if links else None, f"Its device {how}: it worked {time} longer."
    if part == "communicating":
        return "communication", None, f"It was held up itself, {time} longer in other communication."
    host, held = (sum(each.time - each.usual_time for each in grown[side]) for side in ("host", "communication"))
    if 2 * held >= amount > 2 * host:
        return "communication", None, f"It was held up itself, {scale.duration(held)} longer in other communication."
    link = max(links.keys() - {"task"}, key=lambda link: (links[link], link), default=None)
    link = link if link and 2 * links[link] >= amount else None
    if not late.has_work:
        message = f"It ran {time} longer."
    elif link == "start":  # the launch may be slow, but the work may as well wait for an event
        message = f"Its device idled {time} longer, mostly between a launch and the start of its work."
    else:
        where = f", mostly {_AT_LINK[link]}" if link and late.is_queued else ""
        message = f"Its device was starved by the host: it idled {time} longer{where}."
    return "host", link, message + " Recorded calls account for less than half of that." * (2 * host < amount)


def _grown(late: LeadUp, waiter: LeadUp, wait: int) -> dict[str, list[Growth]]:
    """By side, the names in which the late rank spent more time, the greatest difference first."""
    times, calls = ([_by_name(each, getattr(each, what)) for each in (late, waiter)] for what in ("times", "calls"))
    grown: dict[str, list[Growth]] = {"device": [], "host": [], "communication": []}
    for key in sorted(times[0], key=lambda key: (max(times[1][key], 0) - times[0][key], key)):
        own, other = times[0][key], max(times[1][key], 0)
        if own - other >= _WORTH_LISTING * wait:
            grown[key[1]].append(Growth(*key, own, other, calls[0][key], calls[1][key]))
    return grown


def _by_name(lead_up: LeadUp, amounts: Counter[Spent]) -> Counter[tuple[str, str]]:
    """A thread that calls neither the device nor MPI is left out. One that only sleeps would grow by the whole wait."""
    sums = Counter[tuple[str, str]]()
    for (name, side, track), amount in amounts.items():
        if side != "host" or track in lead_up.threads or not lead_up.threads:
            sums[name, side] += amount
    return sums
