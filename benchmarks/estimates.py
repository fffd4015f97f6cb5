"""How far --estimate is from the true percentiles: python benchmarks/estimates.py FOLDER...

Each folder, or a folder below it, holds timemory's wall_clock.json and calls.tsv, a log of the same run with
one line a call and the columns `path` (names joined by `;`) and `duration_ns`.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import NormalDist

import numpy as np

import flatstat

PERCENTILES = (1, 16, 50, 84, 99)
FEWEST_CALLS = 4  # below that the estimate is exact

Errors = list[float]  # relative, one for each percentile


def logged_calls(log: Path) -> dict[str, list[int]]:
    durations = defaultdict(list)
    with log.open(encoding="utf-8", newline="") as file:
        for call in csv.DictReader(file, delimiter="\t"):
            durations[call["path"].rpartition(";")[2]].append(int(call["duration_ns"]))
    return durations


def errors(folder: Path) -> Iterator[tuple[Errors, Errors]]:
    """For each estimated row: the errors of the estimate, and those of a normal curve kept within min and max."""
    durations = logged_calls(folder / "calls.tsv")
    for row in flatstat.profile(folder / "wall_clock.json", by="name", percentiles=PERCENTILES, estimate=True).rows:
        if row["estimated"] and row["count"] >= FEWEST_CALLS:
            true = np.percentile(durations[row["name"]], PERCENTILES)
            estimated = np.array([row[f"p{percentile}"] for percentile in PERCENTILES])
            scores = np.array([NormalDist().inv_cdf(percentile / 100) for percentile in PERCENTILES])
            normal = np.clip(row["mean"] + scores * row["std"], row["min"], row["max"])
            yield np.abs(estimated / true - 1).tolist(), np.abs(normal / true - 1).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    runs = sorted(log.parent for folder in parser.parse_args().folders for log in folder.rglob("calls.tsv"))
    measured = np.array([row for run in runs for row in errors(run)])
    if not len(measured):
        parser.error("found no calls.tsv with rows to estimate")
    print(f"{len(measured)} rows of {FEWEST_CALLS} or more calls, from {len(runs)} runs\n")
    print("| Relative error | " + " | ".join(f"p{percentile}" for percentile in PERCENTILES) + " |")
    print("|---" * (len(PERCENTILES) + 1) + "|")
    for method, table in (("`--estimate`", measured[:, 0]), ("Normal curve", measured[:, 1])):
        for summary, share in (("median row", 50), ("9 rows in 10", 90), ("worst row", 100)):
            cells = " | ".join(f"{error:.0%}" for error in np.percentile(table, share, axis=0))
            print(f"| {method}, {summary} | {cells} |")


if __name__ == "__main__":
    main()
