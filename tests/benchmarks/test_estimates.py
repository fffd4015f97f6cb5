import subprocess
import sys


def test_the_documented_errors_are_the_measured_ones(shared, samples):
    root = samples.parent
    command = [sys.executable, root / "benchmarks/estimates.py", shared / "corpus/timemory"]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split("\n\n")[1]
    assert table in (root / "docs/timemory.md").read_text(encoding="utf-8")
