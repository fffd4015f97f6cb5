"""Joins the rows of a profile to the kernels of an analysis database."""

import dataclasses
import functools
import os
from collections import defaultdict
from typing import Any

from flatstat._integrations.analysis_db import samples
from flatstat._integrations.analysis_db.database import ROOFLINE, AnalysisDatabase, Kernel, opened
from flatstat._integrations.analysis_db.matching import Index, Match
from flatstat._integrations.analysis_db.metrics import WORKLOAD_METRICS, Catalogue, Choice
from flatstat._io import sqlite
from flatstat._model.errors import UsageError
from flatstat._model.kinds import DEVICE_KINDS
from flatstat._model.notices import Notice, Notices, Topic
from flatstat._model.profile import Detail, FlatProfile, Row
from flatstat._model.units import NANOSECONDS
from flatstat._model.workloads import Workload, listing

COLUMNS = ("link", "kernel_uuid", "workload", "db_count", "db_p50", *ROOFLINE, "hot_source", "hot_stall")

_HEADLINE = (
    "System Speed-of-Light/VALU Utilization",
    "System Speed-of-Light/MFMA Utilization",
    "System Speed-of-Light/IPC",
    "System Speed-of-Light/Wavefront Occupancy",
    "System Speed-of-Light/vL1D Cache Hit Rate",
    "System Speed-of-Light/L2 Cache Hit Rate",
    "Roofline/HBM Bandwidth",
    "Wavefront/VGPRs",
    "Wavefront/LDS Allocation",
)

AMBIGUOUS = Topic(
    "link_ambiguous",
    "{n} {row is|rows are} not linked: a shortened name or a merged row stands for more than one kernel",
)


def check(path: str | os.PathLike[str], workloads: tuple[str, ...], metrics: tuple[str, ...]) -> None:
    """Raises what `link` would raise about the database and the options, so that no long read is wasted."""
    with opened(path) as database:
        chosen = database.choose(workloads)
        kernels = database.kernels(chosen)
        database.dispatches()
        if metrics:
            Catalogue(database, chosen).fetch(metrics, (), kernels)


def link(
    profile: FlatProfile, path: str | os.PathLike[str], workloads: tuple[str, ...], metrics: tuple[str, ...]
) -> FlatProfile:
    """The profile with the link's columns, and with `Detail.linked` on each row that found its kernel."""
    notices = Notices()
    with opened(path) as database:
        sqlite.check_pages(database.connection, path)
        chosen = database.choose(workloads)
        matcher = _Matcher(database, chosen, {row.get("workload") for row in profile.rows})
        matches = [matcher.match(row, detail) for row, detail in zip(profile.rows, profile.details, strict=True)]
        found = [match.kernels[0] if match.link in ("exact", "short") else None for match in matches]
        catalogue = Catalogue(database, chosen)
        values = catalogue.fetch(metrics, _HEADLINE, matcher.kernels)
        facts = _Facts(database, {kernel.key for kernel in found if kernel}, values, notices)
    notices.add(WORKLOAD_METRICS, bool(metrics) and not catalogue.per_kernel)

    columns = (*COLUMNS, *(f"db:{text}" for text in dict.fromkeys(metrics)))
    added = [name for name in columns if name not in profile.keys]  # --by workload has made that column already
    rows, details = [], []
    for row, detail, match, kernel in zip(profile.rows, profile.details, matches, found, strict=True):
        unit = row["unit"] if row.get("unit") in NANOSECONDS else profile.unit or "ns"
        cells = {"link": match.link, **(facts.cells(kernel, NANOSECONDS[unit]) if kernel else {})}
        rows.append(row | {name: cells.get(name) for name in added})
        details.append(detail._replace(linked=facts.linked(kernel) if kernel else None))
    notices.add(AMBIGUOUS, sum(match.link == "ambiguous" for match in matches))
    return dataclasses.replace(
        profile,
        columns=(*profile.columns, *added),
        rows=rows,
        details=details,
        notices=(*profile.notices, _coverage(profile, found, os.fspath(path)), *notices.finish()),
    )


class _Matcher:
    """Finds each row's kernel among the chosen workloads."""

    def __init__(self, database: AnalysisDatabase, workloads: list[Workload], row_labels: set[object]) -> None:
        self._path = database.path
        # If --by workload gave any row a label of this database, each row is looked up only under its own label.
        self._by_label = any(workload.label in row_labels for workload in database.workloads)
        self.kernels = database.kernels(workloads)
        members = defaultdict(list)
        for kernel in self.kernels:
            members[kernel.workload.label].append(kernel)
        self._indexes = {label: Index(kernels) for label, kernels in members.items()}
        self._find = functools.cache(self._search)

    def match(self, row: Row, detail: Detail) -> Match:
        if not detail.kernels:
            return Match("none")
        if len(detail.kernels) > 1:
            return Match("none" if detail.kinds.isdisjoint({"kernel", "comm"}) else "ambiguous")
        own = (row["workload"] or "") if self._by_label else ""
        match = self._find(detail.kernels[0], own)
        return Match("ambiguous") if match.kernels and not detail.kinds <= DEVICE_KINDS else match

    def _search(self, name: str, own: str) -> Match:
        matches = [index.find(name) for label, index in self._indexes.items() if own in ("", label)]
        matches = [match for match in matches if match.kernels]
        if len(matches) > 1 and any(match.link != "ambiguous" for match in matches):
            held = listing(match.kernels[0].workload for match in matches)
            raise UsageError(f"{self._path}: several workloads have these kernels; choose one with --workload: {held}")
        return matches[0] if matches else Match("none")


class _Facts:
    """What the database holds on the linked kernels."""

    def __init__(
        self, database: AnalysisDatabase, keys: set[int], metrics: dict[str, dict[int, Choice]], notices: Notices
    ) -> None:
        self._timings = database.timings(keys)
        self._roofline = database.roofline(keys)
        self._instructions = samples.hottest(database, keys, notices)
        self._metrics = metrics

    def cells(self, kernel: Kernel, nanoseconds_in_unit: int) -> Row:
        count, median = self._timings.get(kernel.key, (0, None))
        cells: Row = {
            "kernel_uuid": kernel.uuid,
            "workload": kernel.workload.label,
            "db_count": count,
            "db_p50": None if median is None else median / nanoseconds_in_unit,
            **self._roofline.get(kernel.key, {}),
        }
        if instructions := self._instructions.get(kernel.key):
            cells |= {"hot_source": instructions[0].source, "hot_stall": instructions[0].stall}
        for text, choices in self._metrics.items():
            if choice := choices.get(kernel.workload.id):
                cells[f"db:{text}"] = choice.values.get(kernel.key)
        return cells

    def linked(self, kernel: Kernel) -> dict[str, Any]:
        metrics = {}  # by name and value, since several options may ask for the same metric
        for choices in self._metrics.values():
            choice = choices.get(kernel.workload.id)
            if choice and (value := choice.values.get(kernel.key)) is not None:
                name, metric = choice.name, choice.metric
                metrics[name, value] = {"id": metric.id, "name": name, "value": value, "unit": metric.unit}
        return {
            "kernel": kernel.name,
            "workload": kernel.workload.label,
            "architecture": kernel.workload.architecture,
            "metrics": list(metrics.values()),
            "ceilings": kernel.workload.ceilings,
            "instructions": [instruction._asdict() for instruction in self._instructions.get(kernel.key, [])],
        }


def _coverage(profile: FlatProfile, found: list[Kernel | None], path: str) -> Notice:
    """Says how much of the kernels' time was linked, or of their calls where the rows measure something else."""
    rows = [
        (row, kernel)
        for row, detail, kernel in zip(profile.rows, profile.details, found, strict=True)
        if kernel or "kernel" in detail.kinds
    ]
    if not rows:
        return Notice("link", 0, f"no row is a kernel, so nothing was linked to {path}")
    linked = sum(kernel is not None for _, kernel in rows)
    timed = profile.metric in ("duration", "self") and any(row.get("unit") in NANOSECONDS for row, _ in rows)
    sizes = [
        ((row["total"] or 0) * NANOSECONDS.get(row["unit"], 0) if timed else row["count"] or 0, kernel)
        for row, kernel in rows
    ]
    whole = sum(size for size, _ in sizes)
    percent = 100 * (sum(size for size, kernel in sizes if kernel) / whole if whole else linked / len(rows))
    share = "100%" if linked == len(rows) else f"{min(percent, 99.9):.1f}%"  # rounding must not hide a gap
    what = ("kernel time" if timed else "kernel calls") + (" in the rows kept by --top" if profile.omitted else "")
    return Notice("link", linked, f"linked {share} of {what} ({linked:,} of {len(rows):,} rows) to {path}")
