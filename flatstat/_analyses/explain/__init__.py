"""What the slow calls of some rows of a profile have in common.

The profile's pass must have filled an `ArgumentKeys`. One more pass then samples the calls of all these rows.
"""

from collections.abc import Sequence

from flatstat._analyses import arguments
from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.explain import candidates
from flatstat._analyses.explain.commands import CauseCommands
from flatstat._analyses.profile import Profiled
from flatstat._model.explanation import Explanation
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.names import OTHER
from flatstat._model.notices import Topic
from flatstat._model.tracks import numbered
from flatstat._query import stages
from flatstat._query.accumulators.argument_keys import ArgumentKeys
from flatstat._query.accumulators.samples import Calls, Samples
from flatstat._query.needs import Only
from flatstat._query.query import Query
from flatstat._query.rows import Finishing
from flatstat._query.summary import Summary

_NO_CALLS = Topic("no_cause", "only single calls can tell what accounts for the spread, and the input has none")
_TOO_FEW = Topic("no_cause", "{n} {call is|calls are} too few to tell what accounts for their spread")
_NO_SPREAD = Topic("no_cause", "the calls lie within 5% of each other, so there is no spread to account for")
_FOLDED = Topic("no_cause", "what accounts for the spread is not sought in a row of many names")
_UNTRIED = Topic("untried_keys", "{n} {key was|keys were} not tried as a cause, since there are too many")
_FEWEST_CALLS = 5
_MAX_PASSES = 5


class Inquiry:
    """Explains the rows of a profile at `indices`, whose keys must include `name`.

    `answer()` reads all that it needs. To share a reading, first add `samples` to another query with the same
    selection and the metric `duration`, and give its summary to `answer`.
    """

    def __init__(self, profiled: Profiled, indices: Sequence[int], commands: CommandBuilder) -> None:
        self._profiled, self._indices = profiled, indices
        self._commands = CauseCommands(commands, profiled.table, profiled.summary.query)
        self._refusals = {index: topic for index in indices if (topic := self._refusal(index))}
        self._asked = [index for index in indices if index not in self._refusals]
        table, summary = profiled.table, profiled.summary
        self._kinds = frozenset(kind for index in self._asked for kind in table.details[index].kinds)
        self._found: ArgumentKeys = summary.accumulators[ArgumentKeys.name]
        general = candidates.general_keys(self._kinds)
        recorded = candidates.argument_keys("arg", self._found.of_calls({table.rows[at]["name"] for at in self._asked}))
        if "block" in self._found.all():  # PyTorch's grid is then known as `grid_size`
            recorded = [key for key in recorded if key != "arg:grid"]
        if "launcher" in general:
            recorded += candidates.argument_keys("launcher-arg", self._found.of_many_launchers())
        self._passes = arguments.in_passes(recorded) or [()]
        self._passes[0] = (*general, *self._passes[0])

    @property
    def samples(self) -> tuple[Samples, ...]:
        """The accumulator of the first pass, or none if no row needs one."""
        return (self._samples(self._passes[0]),) if self._asked else ()

    def answer(self, shared: Summary | None = None) -> list[Explanation]:
        """One for each of the rows. Many arguments, or those of a rare launcher, take further passes."""
        calls: dict[int, Calls] = {index: {} for index in self._asked}

        def gather(summary: Summary) -> None:
            for position, sample in summary.accumulators[Samples.name].samples.items():
                calls[self._asked[position]] |= sample.calls()

        passes = self._passes[:1]
        if self._asked:
            gather(shared or self._read(passes[0]))
            planned = [key for keys in self._passes for key in keys]
            launchers = {name for own in calls.values() for name in own.get("launcher", ()) if name}
            theirs = candidates.argument_keys("launcher-arg", self._found.of_calls(launchers)) if launchers else []
            passes += arguments.in_passes(key for key in dict.fromkeys(planned + theirs) if key not in passes[0])
            for keys in passes[1:_MAX_PASSES]:
                gather(self._read(keys))
        tried, untried = ([key for keys in own for key in keys] for own in (passes[:_MAX_PASSES], passes[_MAX_PASSES:]))
        return [self._explanation(index, calls.get(index), tried, untried) for index in self._indices]

    def _explanation(self, index: int, calls: Calls | None, keys: list[str], untried: list[str]) -> Explanation:
        table = self._profiled.table
        if not calls:
            return Explanation((), (self._refusals.get(index, _NO_CALLS).notice(table.rows[index]["count"] or 1),))
        from flatstat._analyses.explain.causes import explanation

        found = explanation(calls, keys, table.rows[index], table, self._commands)
        return Explanation(found.causes, (*found.notices, *[_UNTRIED.notice(len(untried), untried)] * bool(untried)))

    def _refusal(self, index: int) -> Topic | None:
        """Why the row's calls need not be read."""
        row, files = self._profiled.table.rows[index], self._profiled.session.files
        if not all(file.format.holds_spans and not file.found.saved for file in files):
            return _NO_CALLS
        if row["count"] < _FEWEST_CALLS:
            return _TOO_FEW
        if row["max"] - row["min"] <= 0.05 * abs(row["min"]):
            return _NO_SPREAD
        return _FOLDED if row["name"] == OTHER else None

    def _samples(self, keys: tuple[str, ...]) -> Samples:
        table, _, summary = self._profiled
        by = summary.query.by
        return Samples(
            finishing=Finishing(by, numbered(summary.ranks), summary.cutoff, summary.depth),
            rows=tuple(tuple(table.rows[index][key] for key in by) for index in self._asked),
            metric=summary.query.metric,
            keys=keys,
        )

    def _read(self, keys: tuple[str, ...]) -> Summary:
        samples = self._samples(keys)
        _, session, summary = self._profiled
        samples.more_needs = (stages.NARROWING_AGAIN, Only(samples.names, bool(self._kinds & DEVICE_KINDS)))
        query = Query(summary.query.selection, ("kind",), accumulators=(samples,), max_names=summary.query.max_names)
        with session:
            return session.run(query)
