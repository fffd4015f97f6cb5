import os
import subprocess
import sys
from pathlib import Path


def test_flatstat_and_the_libraries_give_the_right_answers(tmp_path):
    """A location has more than a block of events. Nothing is asked of the times, which decide the status."""
    command = [sys.executable, "-m", "benchmarks.formats", "--events", "320000", "--repeats", "1"]
    settings = {"cwd": Path(__file__).parents[2], "env": {**os.environ, "TMPDIR": str(tmp_path)}}
    done = subprocess.run(command, capture_output=True, text=True, check=False, **settings)
    assert done.stdout.count("agree") == 2, done.stderr
