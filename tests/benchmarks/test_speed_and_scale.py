"""The benchmarks check their own answers. They run here on small traces, and nothing is asked of their times."""

import os
import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize(("name", "lines"), [("speed", 9), ("scale", 9)])
def test_every_workload_gives_the_right_answer(tmp_path, name, lines):
    environment = {**os.environ, "TMPDIR": str(tmp_path), "TRACE_PROCESSOR": ""}
    command = [sys.executable, "-m", f"benchmarks.{name}", "--slices", "10000", "--repeats", "1"]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(" MB |") >= lines
