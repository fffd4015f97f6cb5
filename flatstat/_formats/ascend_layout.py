"""The directories in which Ascend's profilers export one run several times."""

import os
from collections.abc import Hashable
from pathlib import Path

_OUTPUT = "ASCEND_PROFILER_OUTPUT"


def find_run_directory(path: str) -> Path:
    """The PyTorch profiler has RUN/ASCEND_PROFILER_OUTPUT beside RUN/PROF_*. For msprof alone, PROF_* is the run."""
    directories = Path(os.path.abspath(path)).parents
    for directory in directories[:3]:
        if directory.name == _OUTPUT or directory.name.startswith("PROF_"):
            return directory.parent if (directory.parent / _OUTPUT).is_dir() else directory
    return directories[0]


def get_export_keys(path: str) -> frozenset[Hashable]:
    return frozenset({("Ascend", find_run_directory(path))})
