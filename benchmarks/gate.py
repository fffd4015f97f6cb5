"""Measures the false alarms and the detections of `flatstat diff --fail-on`, by a seeded simulation.

Each trial draws a program of 200 rows and several runs of it, and hands them to the code that `diff` uses.
Run `python -m benchmarks.gate`; docs/diff.md explains the table.
"""

import argparse
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import special

from flatstat._analyses.diff.assemble import comparison
from flatstat._model.arrays import Floats
from flatstat._model.comparison import FAIL, FlatComparison, Gate
from flatstat._model.profile import Detail, Distribution, FlatProfile

ROWS = 200
GATES = (Gate("p50", 10), Gate("p99", 10))
TARGET = "0"  # the row that regresses
TARGET_CALLS = 1000
TARGET_SPREAD = 0.1
_EXACT_CALLS = 4096  # rows with more are drawn as the buckets of a sketch
_EDGES = np.linspace(-6, 6, 1025)
_CENTRES, _SHARES = (_EDGES[1:] + _EDGES[:-1]) / 2, np.diff(special.ndtr(_EDGES))


class Drift(NamedTuple):
    """Every run's times are multiplied by a log-normal factor."""

    between: float  # the standard deviation of the logarithm of the ratio of two runs
    common: bool  # one factor for all rows of a run, or one for each

    def factors(self, random: np.random.Generator) -> Floats:
        return np.exp(random.normal(0, self.between / np.sqrt(2), 1 if self.common else ROWS)) * np.ones(ROWS)

    def __str__(self) -> str:
        return f"{self.between:.1%}, {'common' if self.common else 'per row'}"


class Calls(NamedTuple):
    """One row of one run, before drift."""

    distribution: Distribution
    error: float


class Rates(NamedTuple):
    """Shares of the trials."""

    false_alarm: float  # nothing changed, and the gate failed
    median_found: float  # all calls of the target are 20% slower, and its p50 failed
    tail_found: float  # 3% of the target's calls are twice as slow, and its p99 failed
    tail_in_median: float  # the same, and its p50 failed


def draw(random: np.random.Generator, calls: int, spread: float) -> Calls:
    """Log-normal calls around a median of 1."""
    if calls <= _EXACT_CALLS:
        return Calls(Distribution(np.sort(random.lognormal(0, spread, calls)), np.ones(calls, np.int64)), 0.0)
    counts = random.multinomial(calls, _SHARES)
    used = counts > 0
    return Calls(Distribution(np.exp(spread * _CENTRES[used]), counts[used]), spread * float(_EDGES[1] - _EDGES[0]) / 2)


def profile_of(run: Sequence[Calls], factors: Floats) -> FlatProfile:
    rows, details = [], []
    for index, ((values, counts), error) in enumerate(run):
        values = values * factors[index]
        count, total = int(counts.sum()), float(values @ counts)
        std = float(np.sqrt((values - total / count) ** 2 @ counts / (count - 1)))
        moments = {"count": count, "total": total, "self": total, "mean": total / count, "std": std}
        rows.append({"name": str(index), **moments, "min": values[0], "max": values[-1], "error": error, "unit": "ns"})
        details.append(Detail(frozenset({"kernel"}), _constant(Distribution(values, counts))))
    return FlatProfile(("name",), tuple(rows[0]), rows, details, (), ())


def _constant(distribution: Distribution) -> Callable[[], Distribution]:
    return lambda: distribution


def slower(calls: Calls, random: np.random.Generator, share: float, factor: float) -> Calls:
    values, counts = calls.distribution
    return Calls(Distribution(np.sort(values * np.where(random.random(len(values)) < share, factor, 1)), counts), 0.0)


def trial(random: np.random.Generator, drift: Drift, runs: int, target_spread: float) -> Iterator[str]:
    """The fields of `Rates` that came true."""
    calls = np.exp(random.uniform(np.log(30), np.log(1e6), ROWS)).astype(int)
    spreads = random.uniform(0.02, 0.4, ROWS)
    calls[0], spreads[0] = TARGET_CALLS, target_spread
    drawn = [[draw(random, *row) for row in zip(calls, spreads, strict=True)] for _ in range(2 * runs)]
    factors = [drift.factors(random) for _ in drawn]
    profiles = list(map(profile_of, drawn, factors))

    def compared(share: float, factor: float) -> FlatComparison:
        new = []
        for run, drifts, unchanged in list(zip(drawn, factors, profiles, strict=True))[runs:]:
            target = profile_of([slower(run[0], random, share, factor)], drifts)
            rows, details = [*target.rows, *unchanged.rows[1:]], [*target.details, *unchanged.details[1:]]
            new.append(replace(unchanged, rows=rows, details=details))
        return comparison(profiles[:runs], new, GATES)

    if not compared(0, 1).passed:
        yield "false_alarm"
    if _failed(compared(1, 1.2), "p50"):
        yield "median_found"
    tail = compared(0.03, 2)
    if _failed(tail, "p99"):
        yield "tail_found"
    if _failed(tail, "p50"):
        yield "tail_in_median"


def _failed(result: FlatComparison, statistic: str) -> bool:
    row = next(row for row in result.rows if row["name"] == TARGET)
    return row["gate"] == FAIL and f"{statistic}: beyond 10%" in row["reason"].split("; ")


def measure(drift: Drift, runs: int, trials: int, seed: int = 1, target_spread: float = TARGET_SPREAD) -> Rates:
    random = np.random.default_rng([seed, runs, drift.common, round(drift.between * 1e4)])
    seen = Counter(event for _ in range(trials) for event in trial(random, drift, runs, target_spread))
    return Rates._make(seen[field] / trials for field in Rates._fields)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--drift", type=float, default=3, help="between two runs, in percent")
    parser.add_argument("--only", choices=["common", "per-row"], help="one kind of drift")
    parser.add_argument("--runs", type=int, nargs="+", default=[1, 2, 3], help="on each side")
    parser.add_argument("--spread", type=float, default=100 * TARGET_SPREAD, help="of the target's calls, in percent")
    options = parser.parse_args()
    print("| Drift | Runs a side | False alarm | Median found | Tail found by p99 | Tail trips p50 |")
    print("|---|--:|--:|--:|--:|--:|")
    for common in [options.only == "common"] if options.only else [True, False]:
        drift = Drift(options.drift / 100, common)
        for runs in options.runs:
            rates = measure(drift, runs, options.trials, options.seed, options.spread / 100)
            print(f"| {drift} | {runs} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
