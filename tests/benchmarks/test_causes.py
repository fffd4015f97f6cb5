import subprocess
import sys
from pathlib import Path


def test_the_simulation_finds_planted_causes_and_seldom_a_false_one():
    command = [sys.executable, "-W", "error", "-m", "benchmarks.causes", "--trials", "4"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True)
    among_many, among_few, planted = (float(cell.strip(" %")) for cell in done.stdout.splitlines()[-1].split("|")[2:-1])
    assert among_many + among_few < 5  # one of these 48 rows
    assert planted > 90
