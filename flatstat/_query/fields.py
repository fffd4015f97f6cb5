"""The keys that make a row and the metrics that are measured. Each is defined here, and nowhere else."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from flatstat._model.arrays import MISSING, Array, mapped
from flatstat._model.batches import FRAME, OPERATOR, PARENT, SAMPLE, Argument, Batch
from flatstat._model.errors import UsageError
from flatstat._model.notices import Topic
from flatstat._model.tracks import Rank
from flatstat._model.units import parse_time
from flatstat._query import stages
from flatstat._query.needs import Demand, Need

NO_ARGUMENT = Topic(
    "no_argument", "{n} {call lacks|calls lack} an argument of --by and {is|are} grouped under an empty value"
)
NO_VALUE = Topic("no_value", "{n} {call has|calls have} no number for --metric and {was|were} left out")
NO_NUMBER = Topic("no_value", "{n} counter {sample is|samples are} no finite number, and {was|were} left out")
_MAX_NUMBER = 1e100  # anything larger is a sentinel such as DBL_MAX, and its square would overflow


class Key(NamedTuple):
    """A field that tells rows apart. Its value for a call is that call's label."""

    help: str
    labels: Callable[[Batch], list[Any]]  # one for each entry; for spans, it is asked only about one of each group
    ids: Callable[[Batch], Array] | None = None  # equal ids have equal labels; None if name and category decide
    needs: tuple[Need, ...] = ()
    type: type = str
    with_names: Callable[[Any, Callable[[str], str]], Any] | None = None  # applies a function to the names in a label
    missing: Topic | None = None  # counts the calls whose id is MISSING

    @property
    def arguments(self) -> list[Argument]:
        return [need for need in self.needs if isinstance(need, Argument) and need.form != "id"]


class Metric(NamedTuple):
    """A field that is measured."""

    help: str
    values: Callable[[Batch], Array]  # int64 or float64 for spans, and `Moments` for totals
    needs: tuple[Need, ...] = ()
    unit: str = "ns"
    present: Callable[[Batch], Array] | None = None  # which calls have a value, unless all do
    missing: Topic | None = None  # counts the others
    adds_up: bool = True  # if a value holds those of the calls inside, the rows have no shares of a whole


def _name_key(help: str, ids: Callable[[Batch], Array] | None, *needs: Need) -> Key:
    def labels(batch: Batch) -> list[str]:
        names = ids(batch) if ids else batch["name"]
        known = batch.vocabulary.names
        return [known[i].shown if i != MISSING else "" for i in names.tolist()]

    return Key(help, labels, ids, needs, with_names=lambda name, change: name and change(name))


def _launchers(batch: Batch) -> Array:
    return np.where(batch[OPERATOR] != MISSING, batch[OPERATOR], batch[FRAME])


def _category_key(help: str, attribute: str) -> Key:
    def labels(batch: Batch) -> list[str]:
        return mapped(lambda i: getattr(batch.vocabulary.categories[i], attribute), batch["category"])

    return Key(help, labels)


def _track_key(help: str, attribute: str, *needs: Need, type: type = str) -> Key:
    def labels(batch: Batch) -> list[Any]:
        return mapped(lambda i: getattr(batch.vocabulary.tracks[i], attribute), batch["track"])

    return Key(help, labels, lambda batch: batch.track_ids(attribute), (Demand.TRACKS, *needs), type)


def _kinds(batch: Batch) -> list[str]:
    vocabulary, categories = batch.vocabulary, batch.vocabulary.categories
    kinds = mapped(lambda i: None if categories[i].exceptions else categories[i].kind, batch["category"])
    if None not in kinds:
        return kinds
    entries = zip(kinds, batch["name"].tolist(), batch["category"].tolist(), strict=True)
    return [kind or vocabulary.kind(name, category) for kind, name, category in entries]


def _paths(batch: Batch) -> list[tuple[str, ...]]:
    names = batch.vocabulary.names
    return batch.vocabulary.paths.spelled(batch["path"].tolist(), lambda name: names[name].shown)


def _value_key(help: str, ids: Callable[[Batch], Array], needs: tuple[Need, ...]) -> Key:
    def labels(batch: Batch) -> list[str]:
        return [batch.vocabulary.values[i] if i != MISSING else "" for i in ids(batch).tolist()]

    return Key(help, labels, ids, needs, missing=NO_ARGUMENT)


def _argument_key(key: str) -> Key:
    column = Argument("text", key)
    return _value_key("value of an argument", lambda batch: batch[column], (Demand.SPANS, column))


def _launcher_argument_key(key: str) -> Key:
    column = Argument("text", key)
    of_operator, of_frame = OPERATOR._replace(argument=column), FRAME._replace(argument=column)

    def ids(batch: Batch) -> Array:
        return np.where(batch[OPERATOR] != MISSING, batch[of_operator], batch[of_frame])

    needs = (Demand.SPANS, column, OPERATOR, FRAME, of_operator, of_frame, stages.LAUNCHES)
    return _value_key("value of an argument of the launcher", ids, needs)


def _step_names(batch: Batch) -> Array:
    return batch.vocabulary.steps["name"][batch["step"]]


def _time_key(text: str) -> Key:
    if not (length := parse_time(text)) or length >= 2**63:
        raise UsageError(f"--by time:{text}: give a length of time with its unit, as in time:100ms")

    def starts(batch: Batch) -> Any:
        return batch["offset"] // length * length

    needs = (Demand.SPANS, stages.OFFSETS)
    return Key("stretch of time in which calls start", lambda batch: starts(batch).tolist(), starts, needs, int)


def _argument_metric(key: str) -> Metric:
    unit = "bytes" if "bytes" in key.lower().split(":")[0].split("_") else ""  # traces state no units of arguments
    return _number_metric("a numeric argument", Argument("number", key), unit, NO_VALUE)


def _number_metric(help: str, column: Argument, unit: str, missing: Topic, adds_up: bool = True) -> Metric:
    return Metric(
        help,
        lambda batch: batch[column].view(np.float64),
        (Demand.SPANS, column),
        unit,
        present=lambda batch: (batch[column] != MISSING) & (np.abs(batch[column].view(np.float64)) < _MAX_NUMBER),
        missing=missing,
        adds_up=adds_up,
    )


def _column_metric(help: str, column: str, stage: Need, adds_up: bool = True) -> Metric:
    """A metric that a stage puts in a column, with `MISSING` for the calls to which it does not apply."""
    needs = (Demand.SPANS, stage)
    return Metric(
        help, lambda batch: batch[column], needs, present=lambda batch: batch[column] != MISSING, adds_up=adds_up
    )


# An entry with a colon is a family of fields: a function that makes one from what the user puts after the colon.
KEYS: dict[str, Key | Callable[[str], Key]] = {
    "name": _name_key("name of the call", None),
    "parent": _name_key("name of the enclosing span", lambda batch: batch[PARENT], PARENT),
    "launcher": _name_key(
        "operator or range around the launch", _launchers, Demand.SPANS, OPERATOR, FRAME, stages.LAUNCHES
    ),
    "path": Key(
        "names from the thread's outermost span down",
        _paths,
        lambda batch: batch["path"],
        (Demand.PATHS, stages.LAUNCHES),
        tuple,
        with_names=lambda names, change: tuple(map(change, names)),
    ),
    "step": Key(
        "name of the step that the call is in, as recorded",
        lambda batch: list(map(batch.vocabulary.recorded, _step_names(batch).tolist())),
        _step_names,
        (Demand.SPANS, Demand.STEPS, stages.STEPS),
    ),
    "category": _category_key("the producer's category", "text"),
    "kind": Key("kernel, copy, comm, api, range, host, overlay or counter", _kinds),
    "component": _category_key("timemory's component", "component"),
    "process": _track_key("process, as name (pid)", "process"),
    "thread": _track_key("thread, or queue of a device", "thread_label"),
    "track": _track_key("name of the track", "track_label"),
    "device": _track_key("the producer's number for the GPU", "device", Demand.DEVICES),
    "file": _track_key("input file", "file"),
    "rank": _track_key("rank", "rank", type=Rank),
    "workload": _track_key("workload of rocprofiler-compute", "workload", Demand.WORKLOADS_APART),
    "arg:KEY": _argument_key,
    "launcher-arg:KEY": _launcher_argument_key,
    "time:100ms": _time_key,
}
METRICS: dict[str, Metric | Callable[[str], Metric]] = {
    "duration": Metric("length of the call", lambda batch: batch["duration"]),
    "self": Metric("its length less that of the calls inside it", lambda batch: batch["self"]),
    "launch-delay": Metric(
        "from a launch to the start of its device work",
        lambda batch: batch["start"] - batch["launch_start"],
        (Demand.SPANS, stages.LAUNCHES),
        present=lambda batch: batch["launch_start"] != MISSING,  # the stage has counted the work without a launch
    ),
    "device-time": _column_metric("device work that a host span launched", "device_time", stages.DEVICE_TIME, False),
    "gap": _column_metric("idle time of the device before the call", "gap", stages.GAPS),
    "value": _number_metric("of a counter's sample, with --kind counter", SAMPLE, "", NO_NUMBER, False)._replace(
        needs=(Demand.SPANS, stages.HOLD_TIMES)
    ),
    "arg:KEY": _argument_metric,
}

Field = TypeVar("Field", Key, Metric)


def spelled(name: str) -> str:
    """A field's name as flatstat spells it. Only what follows a colon keeps its letter case."""
    family, colon, detail = name.partition(":")
    return family.lower() + colon + detail


def plain(table: Mapping[str, object]) -> list[str]:
    """The names of the fields that are complete as they stand."""
    return [name for name in table if ":" not in name]


def _find(table: Mapping[str, Field | Callable[[str], Field]], name: str, refusal: str) -> Field:
    family, colon, detail = name.partition(":")
    for spelling, entry in table.items():
        if spelling.partition(":")[:2] == (family, colon) and (detail or not colon):
            return entry(detail) if callable(entry) else entry
    *most, last = table
    raise UsageError(f"{refusal}choose from {', '.join(most)} and {last}")


@functools.lru_cache
def key(name: str) -> Key:
    return _find(KEYS, name, f"--by {name}: no such key; ")


@functools.lru_cache
def metric(name: str) -> Metric:
    return _find(METRICS, name, f"--metric {name}: ")


def labels(name: str, batch: Batch) -> list[Any]:
    """Each entry's label under a key."""
    saved = batch.columns.get(("saved", name))
    return key(name).labels(batch) if saved is None else list(saved)


def values(name: str, batch: Batch) -> Array:
    """Each entry's value of a metric."""
    return batch["saved values"] if "saved values" in batch.columns else metric(name).values(batch)
