"""The metrics of an analysis database: what there is, what --db-metric asks for, and the values."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from flatstat._integrations.analysis_db.database import AnalysisDatabase, Kernel, finite, id_list
from flatstat._model.errors import UsageError
from flatstat._model.notices import Topic
from flatstat._model.workloads import Workload

WORKLOAD_METRICS = Topic(
    "workload_metrics", "this database has metrics for whole workloads only, so kernels that share one get no value"
)

_USUAL_HEADINGS = ("Avg", "Value", "Median")


class Metric(NamedTuple):
    """A definition. Each workload has its own, since they depend on the architecture and the release."""

    workload: int
    id: str
    name: str
    table: str
    sub_table: str
    unit: str

    def answers_to(self, text: str) -> bool:
        tables = (self.table, self.sub_table, f"{self.table}/{self.sub_table}")
        spellings = (self.id, self.name, *(f"{table}/{self.name}" for table in tables))
        return any(text.strip().casefold() == spelling.strip().casefold() for spelling in spellings)


Values = dict[str, dict[int, float | None]]  # of one metric: by heading, such as Avg or Max, then by kernel


class Choice(NamedTuple):
    """What one --db-metric stands for in one workload."""

    metric: Metric
    heading: str
    values: Mapping[int, float | None]  # by kernel

    @property
    def name(self) -> str:
        return self.metric.name if self.heading in _USUAL_HEADINGS else f"{self.metric.name}:{self.heading}"


class Catalogue:
    """The metrics of the chosen workloads."""

    def __init__(self, database: AnalysisDatabase, workloads: Sequence[Workload]) -> None:
        self._database = database
        self._labels = {workload.id: workload.label for workload in workloads}
        self._definitions = database.first("compute_metric_definition", "compute_metric")
        self._values = database.first("compute_kernel_metric_value", "compute_metric_value", "compute_value")
        self.per_kernel = True  # schema 1.0.0 has values for whole workloads only
        self.descriptions: dict[Metric, str] = {}
        self._uuids: dict[Metric, list[int]] = defaultdict(list)  # schema 1.1.0 repeats definitions for each kernel
        self._owners: dict[int, int] = {}
        if self._definitions and self._values:
            database.require(self._definitions, "metric_uuid", "metric_id", "name")
            database.require(self._values, "metric_uuid", "value_name", "value")
            self.per_kernel = "kernel_uuid" in database.columns(self._values) + database.columns(self._definitions)
            self._define(self._definitions)

    def metrics(self) -> list[Metric]:
        """All definitions, by workload and id."""
        return sorted(self._uuids, key=lambda each: (each.workload, [part.zfill(9) for part in each.id.split(".")]))

    def headings(self) -> dict[Metric, list[str]]:
        """The headings under which each metric has values."""
        found: dict[Metric, set[str]] = defaultdict(set)
        by_uuid = {uuid: metric for metric, uuids in self._uuids.items() for uuid in uuids}
        if by_uuid:
            query = f"SELECT DISTINCT metric_uuid, value_name FROM {self._values} WHERE metric_uuid IN "
            for uuid, heading in self._database.connection.execute(query + id_list(by_uuid)):
                found[by_uuid[uuid]].add(str(heading))
        return {metric: sorted(found[metric]) for metric in self._uuids}

    def fetch(
        self, asked: Sequence[str], optional: Sequence[str], kernels: Sequence[Kernel]
    ) -> dict[str, dict[int, Choice]]:
        """For each metric as typed, what it stands for in each workload that has it. One scan serves them all."""
        candidates = {text: self._candidates(text) for text in (*optional, *asked)}
        values = self._read({metric for metrics, _ in candidates.values() for metric in metrics}, kernels)
        chosen = {}
        for text, (metrics, heading) in candidates.items():
            try:
                chosen[text] = self._choose(text, metrics, heading, values)
            except UsageError:
                if text in asked:
                    raise
        return chosen

    def _define(self, table: str) -> None:
        database = self._database
        fields = database.fields(table, "description", "metric_id", "name", "table_name", "sub_table_name", "unit")
        if "workload_id" in database.columns(table):
            owner, source = "NULL", table
        else:
            owner, source = "kernel", f"{table} JOIN {database.kernel_table()} ON kernel = kernel_uuid"
        query = f"SELECT metric_uuid, {owner}, workload_id, {fields} FROM {source} WHERE workload_id IN "
        for uuid, kernel, workload, description, *texts in database.connection.execute(query + id_list(self._labels)):
            metric = Metric(workload, *("" if text is None else str(text) for text in texts))
            self._uuids[metric].append(uuid)
            if kernel is not None:
                self._owners[uuid] = kernel
            self.descriptions[metric] = " ".join(str(description or "").split())

    def _candidates(self, text: str) -> tuple[list[Metric], str | None]:
        """The definitions that `NAME` or `NAME:HEADING` may mean, and the heading."""
        if whole := [metric for metric in self._uuids if metric.answers_to(text)]:
            return whole, None
        name, colon, heading = text.rpartition(":")
        return [metric for metric in self._uuids if colon and metric.answers_to(name)], heading.strip()

    def _read(self, metrics: Iterable[Metric], kernels: Sequence[Kernel]) -> dict[Metric, Values]:
        by_uuid = {uuid: metric for metric in metrics for uuid in self._uuids[metric]}
        found: dict[Metric, Values] = defaultdict(lambda: defaultdict(dict))
        if not by_uuid or self._values is None:
            return found
        members = defaultdict(list)
        for kernel in kernels:
            members[kernel.workload.id].append(kernel.key)
        fields = self._database.fields(self._values, "metric_uuid", "kernel_uuid", "value_name", "value")
        query = f"SELECT {fields} FROM {self._values} WHERE metric_uuid IN {id_list(by_uuid)}"
        for uuid, key, heading, value in self._database.connection.execute(query):
            metric = by_uuid[uuid]
            by_kernel = found[metric][str(heading)]
            if self.per_kernel:
                by_kernel[self._owners.get(uuid, key)] = finite(value)
            elif len(members[metric.workload]) == 1:  # the workload's value is then its only kernel's
                by_kernel[members[metric.workload][0]] = finite(value)
        return found

    def _choose(
        self, text: str, metrics: list[Metric], heading: str | None, values: dict[Metric, Values]
    ) -> dict[int, Choice]:
        where = f"{self._database.path}: --db-metric {text!r}"
        if not metrics:
            names = sorted({metric.name for metric in self._uuids})
            close = " or ".join(map(repr, difflib.get_close_matches(text, names)))
            raise UsageError(f"{where} is unknown{f' (did you mean {close}?)' if close else ''}; see flatstat metrics")
        if len({metric.name.casefold() for metric in metrics}) > 1:
            meanings = "; ".join(f"{metric.name} in {self._labels[metric.workload]}" for metric in metrics)
            raise UsageError(f"{where} has several meanings ({meanings}); give a name, or choose with --workload")
        options = [option for metric in metrics if (option := _under(heading, metric, values[metric]))]
        if not options and (offered := sorted({name for metric in metrics for name in values[metric]})):
            raise UsageError(f"{where}: end it with a colon and one of the headings {', '.join(offered)}")
        chosen: dict[int, Choice] = {}
        for option in options:
            # Many names occur in several tables. That matters only where the tables disagree.
            if not _agree(chosen.setdefault(option.metric.workload, option).values, option.values):
                ids = dict.fromkeys(f"{each.metric.id} ({each.metric.table})" for each in options)
                raise UsageError(f"{where} names metrics that differ: {', '.join(ids)}; give an id or TABLE/NAME")
        return chosen


def _under(heading: str | None, metric: Metric, values: Values) -> Choice | None:
    stored = {name.strip().casefold(): name for name in values}
    wanted = [heading] if heading else list(values) if len(values) == 1 else _USUAL_HEADINGS
    found = next((stored[key] for name in wanted if (key := name.strip().casefold()) in stored), None)
    return None if found is None else Choice(metric, found, values[found])


def _agree(first: Mapping[int, float | None], second: Mapping[int, float | None]) -> bool:
    pairs = ((first.get(key), second.get(key)) for key in first.keys() | second.keys())
    return all(one == other if one is None or other is None else math.isclose(one, other) for one, other in pairs)
