import subprocess
import sys
from pathlib import Path


def test_the_simulation_finds_regressions_and_seldom_raises_a_false_alarm():
    command = [sys.executable, "-W", "error", "-m", "benchmarks.gate", "--trials", "8", "--runs", "1", "2"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    lines = done.stdout.splitlines()[2:]
    rates = [[float(cell.strip(" %")) for cell in line.split("|")[3:-1]] for line in lines]
    false_alarms, medians, tails, tails_in_median = (sum(column) / 4 for column in zip(*rates, strict=True))
    assert (len(rates), tails_in_median) == (4, 0)
    assert false_alarms < 4  # one of these 32 trials, which a true rate of 0.5% often gives; two would be suspect
    assert min(medians, tails) > 90
