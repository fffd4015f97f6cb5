"""Plants faults in simulated training runs, and counts how often `stragglers` blames the right rank and cause.

python -m benchmarks.blame [--trials N]
"""

import argparse
import random
import tempfile
from pathlib import Path
from typing import get_args

import flatstat
from benchmarks.training import GEMM, LOADER, Fault, Run, write

_EXPECTED = {  # the reason, and the first row
    "kernel": ("device", GEMM),
    "loader": ("host", LOADER),
    "pause": ("host", "(between calls)"),
    "launch": ("host", "cudaLaunchKernel"),
}


def trial(fault: Fault, seed: int) -> tuple[bool, bool, bool, bool]:
    """Whether the right rank is blamed, and another; whether the right cause is named for it, and another."""
    chance = random.Random(f"{fault} {seed}")
    ranks = chance.choice([2, 4, 8, 16])
    size, noise = chance.uniform(0.1, 0.5), chance.choice([0.01, 0.03, 0.1])
    run = Run(seed, ranks, chance.choice([3, 10, 30]), fault, chance.randrange(ranks), size, noise)
    with tempfile.TemporaryDirectory() as folder:
        write(run, Path(folder))
        found = flatstat.stragglers(folder, jobs=1)
    blamed, planted = {each.rank for each in found.late}, set() if fault == "none" else {run.late}
    cause = next((each for each in found.causes if each.rank in blamed & planted), None)
    named = (cause.reason, cause.rows[0].name) if cause and cause.rows and cause.reason != "unclear" else None
    is_right = named is not None and named == _EXPECTED[fault]
    return bool(blamed & planted), bool(blamed - planted), is_right, named is not None and not is_right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=200, help="runs for each fault")
    trials = parser.parse_args().trials
    print("| Fault | Right rank | Innocent rank | Right cause | Wrong cause |\n" + "|---" * 5 + "|")
    for fault in get_args(Fault):
        rates = (sum(column) / trials for column in zip(*(trial(fault, seed) for seed in range(trials)), strict=True))
        print(f"| {fault} | {' | '.join(f'{rate:.1%}' for rate in rates)} |", flush=True)


if __name__ == "__main__":
    main()
