"""The number of cores that this process may use."""

import contextlib
import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath


def count_usable_cores(root: Path = Path("/")) -> int:
    """The size of the affinity mask, capped by the cgroup CPU quota. `root` is the directory that holds /proc."""
    core_count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([core_count, *map(math.ceil, _read_quotas(root))])


def _read_quotas(root: Path) -> Iterator[float]:
    """Yields each quota, in cores, of this process's cgroup and its ancestors, for cgroups v1 and v2."""
    try:
        lines = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, cgroup in (line.split(":", 2) for line in lines):
        if controllers and "cpu" not in controllers.split(","):
            continue
        file_names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        # A container mounts its own cgroup as the root, so the directories of the deeper levels may not exist.
        for level in PurePosixPath(cgroup), *PurePosixPath(cgroup).parents:
            directory = root / "sys/fs/cgroup" / controllers / level.relative_to("/")
            with contextlib.suppress(OSError, ValueError):  # an unlimited quota is "max" in v2, and -1 in v1
                quota, period = (int(word) for name in file_names for word in (directory / name).read_text().split())
                if quota > 0:
                    yield quota / period
