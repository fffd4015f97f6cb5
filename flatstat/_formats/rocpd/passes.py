"""rocprofiler-compute runs a program once for each pass of counters, and each pass may leave files of its own."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Iterator

from flatstat._formats.format import CounterPass, File, Identity

WORKLOAD_FILES = ("sysinfo.csv", "profiling_config.yaml", "pmc_perf.csv")
KERNELS = "kernels"  # the content of the files that repeat the dispatches of a workload's table
_USUAL_PASSES = r"pmc_perf_\d+|(?:pmc_perf_)?SQC?_[A-Z_]*[A-Z]"
_NAMES_A_PASS = re.compile(r"results_(.+?)\.csv.*|(?:ml_api|torch)_trace_(.+?)_marker_api_trace\.csv.*")
_DEPTH = 4  # a pass writes to WORKLOAD/out/pmc_1/HOST before its files are moved up


def identify_databases(files: list[File]) -> Iterator[Identity]:
    finder = PassFinder(files)
    return (Identity(counter_pass=finder.find_pass(file.path, KERNELS)) for file in files)


class PassFinder:
    """Caches what the directories of `files` tell about their workloads."""

    def __init__(self, files: list[File]) -> None:
        evident = {os.path.dirname(file.path) for file in files if "pmc_perf_" in os.path.basename(file.path)}
        self._is_workload = functools.cache(lambda directory: directory in evident or _is_marked(directory))
        self._compile_pattern = functools.cache(_passes)

    def find_pass(self, path: str, content: str) -> CounterPass | None:
        """The pass that `path` is named after. A workload's table of all passes sorts before any of these."""
        if not (directory := _workload_folder(path, self._is_workload)):
            return None
        below = os.path.relpath(path, directory)
        match = self._compile_pattern(directory).search(below) or re.match(r"out(?=/pmc_)", below)
        # A pass that is still under `out` has not finished.
        return CounterPass((directory, content), (1, match[0] == "out", match[0])) if match else None

    def is_named_after_pass(self, path: str) -> bool:
        return bool(self._compile_pattern(os.path.dirname(path)).search(os.path.basename(path)))


def _is_marked(folder: str) -> bool:
    return any(os.path.isfile(os.path.join(folder, name)) for name in WORKLOAD_FILES)


def _workload_folder(path: str, is_workload: Callable[[str], bool]) -> str | None:
    for _ in range(_DEPTH):
        if is_workload(path := os.path.dirname(path)):
            return path
    return None


def _passes(folder: str) -> re.Pattern[str]:
    """A pattern for the names of the workload's passes. Each has its list of counters in `perfmon`."""
    names = set()
    with contextlib.suppress(OSError):
        names |= {match[1] or match[2] for match in map(_NAMES_A_PASS.fullmatch, os.listdir(folder)) if match}
        names |= {name.partition(".")[0] for name in os.listdir(os.path.join(folder, "perfmon"))}
    known = map(re.escape, sorted((name for name in names if name and not name.isdecimal()), key=len, reverse=True))
    return re.compile(rf"(?<![^\W_])(?:{'|'.join([*known, _USUAL_PASSES])})(?![^\W_])")
