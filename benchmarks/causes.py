"""Measures how often `flatstat show` names a false cause, and how often it finds a planted one, by a seeded simulation.

Each trial draws the calls of one row with 20 keys that have no effect, and hands them to the code that `show` uses.
Run `python -m benchmarks.causes`; docs/show.md explains the table.
"""

import argparse
from collections.abc import Callable, Iterator

import numpy as np

from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.explain.causes import explanation
from flatstat._analyses.explain.commands import CauseCommands
from flatstat._analyses.options import ShowKeywords, parse
from flatstat._model.arrays import Array, Floats, objects
from flatstat._model.profile import FlatProfile
from flatstat._query.query import Query

Random = np.random.Generator
CALLS, SMALL = 1000, 50
PLANTED, SHARE, FACTOR = "arg:planted", 0.05, 3


def _wandering(random: Random, calls: int) -> Floats:
    """Each call resembles the one before it, as under a changing load."""
    steps, values = random.normal(0, 0.1, calls), np.zeros(calls)
    for call in range(1, calls):
        values[call] = 0.95 * values[call - 1] + steps[call]
    return np.exp(values + random.normal(0, 0.05, calls))


SHAPES: dict[str, Callable[[Random, int], Floats]] = {
    "Log-normal, sigma 0.05": lambda random, calls: random.lognormal(0, 0.05, calls),
    "Log-normal, sigma 0.25": lambda random, calls: random.lognormal(0, 0.25, calls),
    "Log-normal, sigma 0.5": lambda random, calls: random.lognormal(0, 0.5, calls),
    "Pareto tail, index 3": lambda random, calls: 1 + random.pareto(3, calls),
    "1% of calls ten times as slow": lambda random, calls: (
        random.lognormal(0, 0.05, calls) * np.where(random.random(calls) < 0.01, 10, 1)
    ),
    "Wandering": _wandering,
}


def irrelevant_keys(random: Random, calls: int) -> Iterator[Array]:
    """Twenty, of the sorts that traces have."""
    for labels in 2, 2, 3, 4, 8, 16, 64, 256:
        yield np.char.add("v", random.integers(labels, size=calls).astype(str))
    for rare in 0.005, 0.02, 0.05:
        yield np.where(random.random(calls) < rare, "yes", "")
    yield random.zipf(1.5, calls)
    yield 2 ** random.integers(24, size=calls)
    yield random.integers(10**9, size=calls)
    yield random.normal(size=calls).round(6)
    yield np.char.add("token", random.permutation(calls).astype(str))
    yield np.arange(calls)
    yield np.arange(calls) % 7
    yield np.char.add("request", (np.arange(calls) // 10).astype(str))
    yield np.repeat(random.choice(["a", "b", "c"], calls // 25), 25)


def causes(random: Random, durations: Floats, planted: Array | None = None) -> list[str]:
    """The keys that `show` would report, best first."""
    size = len(durations)
    columns = {f"arg:key{number}": labels for number, labels in enumerate(irrelevant_keys(random, size))}
    columns |= {} if planted is None else {PLANTED: planted}
    calls = {key: objects(labels.astype(str).tolist()) for key, labels in columns.items()}
    calls |= {"value": durations, "start": np.arange(size) * 10**6, "rank number": np.zeros(size, np.int64)}
    row = {"name": "call", "unit": "ns", "count": size, "mean": durations.mean(), "std": durations.std(ddof=1)}
    profile, options = FlatProfile(("name",), (), [row], [], (), (50.0,)), parse(ShowKeywords, {}, "show")
    commands = CauseCommands(CommandBuilder([], [], options), profile, Query(options.selection, ("name",)))
    return [cause["key"] for cause in explanation(calls, list(columns), row, profile, commands).causes]


def rates(name: str, trials: int) -> list[float]:
    """Of false causes among many calls and among few, and of the planted cause coming first."""
    random, draw, outcomes = np.random.default_rng(list(SHAPES).index(name)), SHAPES[name], []
    unmeant = {"time"} if draw is _wandering else set()  # these calls do depend on time
    for _ in range(trials):
        false = [bool(set(causes(random, draw(random, calls))) - unmeant) for calls in (CALLS, SMALL)]
        is_slow = random.permutation(CALLS) < SHARE * CALLS
        found = causes(random, draw(random, CALLS) * np.where(is_slow, FACTOR, 1), np.where(is_slow, "on", "off"))
        outcomes.append([*false, found[:1] == [PLANTED]])
    return list(np.mean(outcomes, axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=200, help="for each cell")
    trials = parser.parse_args().trials
    print(f"| Durations | False cause, {CALLS:,} calls | False cause, {SMALL} calls | Planted cause first |")
    print("|---|--:|--:|--:|")
    table = []
    for name in SHAPES:
        table.append(rates(name, trials))
        print(f"| {name} | {' | '.join(f'{rate:.1%}' for rate in table[-1])} |", flush=True)
    print(f"| All | {' | '.join(f'{rate:.1%}' for rate in np.mean(table, axis=0))} |")


if __name__ == "__main__":
    main()
