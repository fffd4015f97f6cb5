"""Times the XPlane and OTF2 readers beside a Python loop over each format's own library.

    python -m benchmarks.formats [--events N] [--repeats N] [FORMAT...]

flatstat reads N events, and a tenth as many to show that its memory is level. The loops are too slow for N, so they
get a smaller file of the same make, and the ratio is one of events a second. Times are those of whole commands,
start-up included. The targets are for the time on the clock; the CPU time of all cores is shown too, since other work
on the machine changes it less. The status is 1 if an answer is wrong or a target is missed.
"""

import argparse
import json
import resource
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import CACHE, FLATSTAT, Run, timed

MAX_MB, MAX_GROWTH = 150, 1.2
_HELPER = (sys.executable, "-m", "benchmarks.format_traces")


class Target(NamedTuple):
    file: str
    share: int  # the loop reads one part in so many
    rate: float  # events a second
    ratio: float


TARGETS = {"xplane": Target("host.xplane.pb", 10, 5e6, 20), "otf2": Target("traces.otf2", 100, 0, 100)}


def made(form: str, events: int) -> tuple[Path, Path]:
    """A trace, and the file with its answer. Both are kept for later runs."""
    path, answer = CACHE / f"{form}-{events}" / TARGETS[form].file, CACHE / f"{form}-{events}.truth"
    if not answer.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        answer.write_bytes(timed([*_HELPER, "write", form, path, events]).output)
    return path, answer


def with_cpu_time(command: list[object], repeats: int = 1) -> tuple[Run, float]:
    before, run = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), timed(command, repeats)
    return run, (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) / repeats


def profiled(form: str, events: int, repeats: int) -> tuple[Run, float, bool]:
    path, answer = made(form, events)
    run, cpu = with_cpu_time([FLATSTAT, path, "--strict", "--format", "json"], repeats)
    totals: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for row in json.loads(run.output)["rows"]:
        totals[row["name"]] = [totals[row["name"]][0] + row["count"], totals[row["name"]][1] + row["total"]]
    return run, cpu, totals == json.loads(answer.read_text())


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=f"any of {', '.join(TARGETS)}; by default both")
    parser.add_argument("--events", type=int, default=20_000_000, help="a multiple of 1,600")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args(arguments)
    if unknown := set(options.formats) - TARGETS.keys():
        parser.error(f"no format {min(unknown)}")
    passed, events = True, options.events
    print(f"{events:,} events   M events/s   ratio   by CPU: M events/s   ratio   MB   at a tenth   answers   targets")
    for form in options.formats or TARGETS:
        target = TARGETS[form]
        small, _, small_is_right = profiled(form, events // 10, 1)
        large, cpu, is_right = profiled(form, events, options.repeats)
        path, answer = made(form, events // target.share)
        loop, loop_cpu = with_cpu_time([*_HELPER, "read", form, path])
        is_right &= small_is_right and json.loads(loop.output) == json.loads(answer.read_text())
        rate, loop_rate = events / large.seconds, events // target.share / loop.seconds
        is_met = rate >= max(target.rate, target.ratio * loop_rate)
        is_met &= large.megabytes < min(MAX_MB, MAX_GROWTH * small.megabytes)
        passed &= is_right and is_met
        print(
            f"{form:17}{rate / 1e6:13.1f}{rate / loop_rate:8.0f}{events / cpu / 1e6:21.1f}"
            f"{target.share * loop_cpu / cpu:8.0f}{large.megabytes:5.0f}{small.megabytes:13.0f}"
            f"   {'agree' if is_right else 'DIFFER':10}{'met' if is_met else 'MISSED'}"
        )
    return not passed


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
