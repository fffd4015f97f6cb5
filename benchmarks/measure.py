"""Makes traces, times whole commands and checks their answers.

A child's peak memory starts from its parent's, so this module keeps clear of numpy and leaves traces to a child.
"""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

PERCENTILES = (1, 16, 50, 84, 99)
FLATSTAT = Path(sys.executable).with_name("flatstat")
CACHE = Path(tempfile.gettempdir()) / "flatstat-benchmarks"


class Recipe(NamedTuple):
    slices: int  # in each file
    # Or "late": out of order all along; "last": only at its end; "json"; "pytorch", "rocprofv3" or "rocprofsys".
    order: str = "ordered"
    tracks: int = 5
    names: int = 400
    distinct: bool = False  # every call has a name of its own
    files: int = 1
    seed: int = 0


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: bytes
    processor_seconds: float


def made(recipe: Recipe) -> Path:
    """The folder with the recipe's traces, which is kept for later runs."""
    folder = CACHE / "-".join(map(str, recipe))
    if not folder.with_suffix(".truth").exists():
        folder.mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "benchmarks.traces", str(folder), json.dumps(recipe)]
        subprocess.run(command, cwd=Path(__file__).parents[1], check=True)
    return folder


def timed(command: Sequence[object], repeats: int = 1, keep_output: bool = True, inputs: Sequence[Path] = ()) -> Run:
    """The median time, and the highest peak memory of any one process. `inputs` are put in the page cache first."""
    runs = []
    for _ in range(repeats):
        if inputs:
            subprocess.run(["cat", *inputs], stdout=subprocess.DEVNULL, check=True)
        start, errors = time.perf_counter(), tempfile.TemporaryFile()  # noqa: SIM115 - closed with the child
        with (
            errors,
            subprocess.Popen(
                list(map(str, command)), stdout=subprocess.PIPE if keep_output else subprocess.DEVNULL, stderr=errors
            ) as child,
        ):
            output = child.stdout.read() if child.stdout else b""
            _, status, usage = os.wait4(child.pid, 0)
            runs.append(
                Run(time.perf_counter() - start, usage.ru_maxrss / 1024, output, usage.ru_utime + usage.ru_stime)
            )
            if status:
                errors.seek(0)
                sys.exit(f"{command[0]} failed: {errors.read().decode()}")
    seconds, megabytes, _, processor_seconds = zip(*runs, strict=True)
    return Run(statistics.median(seconds), max(megabytes), output, statistics.median(processor_seconds))


def profiled(recipe: Recipe, *options: str, repeats: int = 3, path: Path | None = None) -> Run:
    """Runs flatstat on the recipe's traces, or on `path` if that holds the same, and exits if the answer is wrong."""
    folder, result = made(recipe), CACHE / "result.json"
    percentiles = ",".join(map(str, PERCENTILES))
    inputs = [path] if path else list(folder.iterdir())
    run = timed([FLATSTAT, path or folder, "-p", percentiles, "-o", result, *options], repeats, inputs=inputs)
    timed([sys.executable, __file__, result, folder.with_suffix(".truth")])
    return run


def _check(result: Path, answers: Path) -> None:
    rows, truth = json.loads(result.read_text())["rows"], json.loads(answers.read_text())
    step = next(row for row in rows if row["name"] == "step")
    is_right = all(sum(row[column] for row in rows) == truth[column] for column in ("count", "total"))
    for percentile, value in zip(PERCENTILES, truth.get("step", ()), strict=False):
        is_right &= math.isclose(step[f"p{percentile}"], value, rel_tol=step["error"])
    if not is_right:
        sys.exit(f"the answer differs from {answers}")


if __name__ == "__main__":
    _check(Path(sys.argv[1]), Path(sys.argv[2]))
