"""What an input can be grouped and measured by."""

from dataclasses import dataclass
from typing import ClassVar

from flatstat._analyses import arguments
from flatstat._analyses.options import Inputs
from flatstat._analyses.profile import EMPTY, NONE_SELECTED
from flatstat._formats.format import File
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Notices, Topic
from flatstat._model.options import Options
from flatstat._model.profile import Row
from flatstat._model.schema import Schema
from flatstat._model.table import Table
from flatstat._model.tracks import numbered
from flatstat._query import fields
from flatstat._query.accumulators.argument_keys import ArgumentKeys
from flatstat._query.accumulators.key_counts import MAX_EXACT, KeyCounts, Labels
from flatstat._query.accumulators.unmatched import Unmatched
from flatstat._query.filters import typed
from flatstat._query.needs import Demand
from flatstat._query.query import Query
from flatstat._session.session import open_session

ESTIMATED = Topic("estimated_distinct", f"{{n}} {{key has|keys have}} over {MAX_EXACT:,} values, counted to about 1%")
UNCOUNTED = Topic(
    "uncounted_values", "the values of {n} {key are|keys are} not counted, as the arguments have too many"
)
UNLISTED = Topic("unlisted_keys", "{n} {argument is|arguments are} not listed, since there are too many")
COLUMNS = ("key", "calls", "distinct", "example", "by", "metric")
_UNCOUNTED_KEYS = ("path", "time:100ms")  # every call has them, and their labels can be as many as the calls
_SIZES = ("arg:grid_size", "arg:workgroup_size")  # their text is no number, but most formats can multiply it out
_MAX_ARGUMENTS = 200


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Keys(Table):
    view: ClassVar[str] = "keys"
    column_types: ClassVar[Schema] = {"example": str, "by": bool, "metric": bool}


def keys(inputs: Inputs, options: Options, output: str | None = None) -> Keys:
    """One pass counts the keys and metrics of every input and finds the arguments, and further ones count those."""
    notices = Notices()
    with open_session(inputs, options, notices, output, needs_calls=True) as session:
        _check(files := session.files)
        session.keep_pipes()
        query = Query(options.selection, ("kind",))
        unmatched = Unmatched.for_profile(options.having(by=query.by, metric=query.metric))
        wanted = _general_counts(files, "counter" in options.selection.kind), ArgumentKeys(), *filter(None, [unmatched])
        summary = session.run(query._replace(accumulators=wanted))
        counts: KeyCounts = summary.accumulators[KeyCounts.name]
        recorded = arguments.spelled(summary.accumulators[ArgumentKeys.name].all())
        notices.add(UNLISTED, len(recorded[_MAX_ARGUMENTS:]), *recorded[_MAX_ARGUMENTS:])
        families = ["arg", *["launcher-arg"] * bool(counts.labels.get("launcher", Labels()).calls)]
        for own in arguments.in_passes(f"{family}:{key}" for family in families for key in recorded[:_MAX_ARGUMENTS]):
            more = KeyCounts(own, tuple(key for key in _SIZES if key in own), (Demand.ENDLESS_VALUES,))
            found = session.run(query._replace(accumulators=(more,))).accumulators[KeyCounts.name]
            counts.labels |= found.labels
            counts.measured.update(found.measured)
    notices.merge(summary.notices)
    if unmatched:
        summary.accumulators[Unmatched.name].report(notices)
    if ranks := counts.labels.get("rank"):
        numbers = numbered(summary.ranks)
        ranks.example = numbers[ranks.example]
    rows, filters = _rows(counts, notices), tuple(options.selection.described().values())
    for row in rows:
        if row["key"] == "rank":  # recordings that state one number are one rank
            row["distinct"] = min(row["distinct"], len(set(numbers.values())))
    notices.add(NONE_SELECTED if filters else EMPTY, not rows, *filters)
    return Keys(
        keys=COLUMNS[:1],
        columns=COLUMNS,
        rows=rows,
        notices=notices.finish(),
        selection=tuple(map(typed, filters)),
        input_paths=session.input_paths,
    )


def _check(files: list[File]) -> None:
    for file in files:
        if saved := file.found.saved:
            settled = f"--by {','.join(saved.settings.by)} --metric {saved.settings.metric}"
            raise FlatstatError(f"{file.name}: a saved summary has only what it was saved with, which is {settled}")


def _general_counts(files: list[File], of_counters: bool) -> KeyCounts:
    """Of the keys and metrics that need no argument, those that the formats can have."""
    has_spans = all(file.format.holds_spans for file in files)
    left_out = {*_UNCOUNTED_KEYS, *["workload"] * (not any(file.format.has_workloads for file in files))}
    if has_spans:
        left_out.add("component")
    keys = [name for name in fields.plain(fields.KEYS) if name not in left_out]
    metrics = [name for name in fields.plain(fields.METRICS) if (name == "value") == of_counters]
    return KeyCounts(
        tuple(name for name in keys if has_spans or Demand.SPANS not in fields.key(name).needs),
        tuple(name for name in metrics if has_spans or Demand.SPANS not in fields.metric(name).needs),
    )


def _rows(counts: KeyCounts, notices: Notices) -> list[Row]:
    """The general keys, the general metrics, the arguments and those of the launchers."""
    labelled: dict[str, list[Row]] = {"": [], "arg": [], "launcher-arg": []}
    for key, labels in counts.labels.items():
        if labels.calls:
            notices.add(UNCOUNTED, labels.is_cut_short, key)
            notices.add(ESTIMATED, not labels.is_exact and not labels.is_cut_short, key)
            family = key.partition(":")[0] if ":" in key else ""
            is_metric = family == "arg" and (labels.has_numbers or counts.measured[key] > 0)
            distinct = None if labels.is_cut_short else labels.distinct
            labelled[family].append(_row(key, labels.calls, distinct, str(labels.example), True, is_metric))
    calls, has_spans = counts.labels.get("name", Labels()).calls, "step" in counts.keys
    general = [_row(key, calls, None, None, True, False) for key in _UNCOUNTED_KEYS[: 1 + has_spans] if calls]
    general += [
        _row(name, counts.measured[name], None, None, False, True) for name in counts.metrics if counts.measured[name]
    ]
    recorded = sorted(labelled["arg"] + labelled["launcher-arg"], key=lambda row: row["key"].lower())
    return labelled[""] + general + recorded


def _row(*cells: object) -> Row:
    return dict(zip(COLUMNS, cells, strict=True))
