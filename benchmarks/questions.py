"""Times `stragglers` against the plain profile, and `steps` against HolisticTraceAnalysis, and checks the answers.

    python -m benchmarks.questions [--ranks N] [--collectives N] [--steps N] [--hta PYTHON]

PYTHON is an interpreter that has the package HolisticTraceAnalysis. With the defaults it needs 4 GB in TMPDIR.
"""

import argparse
import json
import math
import random
import sys
from pathlib import Path

from benchmarks.measure import CACHE, FLATSTAT, Run, timed
from benchmarks.training import ALL_REDUCE

_HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
frame = TraceAnalysis(trace_dir=sys.argv[1], include_last_profiler_step=True).get_temporal_breakdown(visualize=False)
print(frame["compute_time(us)"].sum())
"""
_TRAINING = "import sys, pathlib, benchmarks.training as t; t.write(t.Run(1, 8, {}), pathlib.Path(sys.argv[1]))"
_LATE = 500  # microseconds, by which the last rank comes after the first to every call


def _collectives(ranks: int, count: int) -> Path:
    """Each rank launches the all-reduces and nothing else, which is the worst case for the ratio."""
    folder, chance = CACHE / f"collectives-{ranks}-{count}", random.Random(0)
    folder.mkdir(parents=True, exist_ok=True)
    call = (
        '{"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":%d,"dur":4,'
        f'"args":{{"correlation":%d}}}},\n{{"ph":"X","cat":"kernel","name":"{ALL_REDUCE}","pid":0,"tid":7,'
        '"ts":%d,"dur":%d,"args":{"device":0,"correlation":%d,"Process Group Name":"0","Seq":%d}}'
    )
    for rank in range(0 if (folder / f"rank{ranks - 1}.json").exists() else ranks):
        delays = [_LATE if rank == ranks - 1 else chance.randrange(100) * (rank > 0) for _ in range(count)]
        starts = ((k, rank * 10**6 + 1000 * k + delay, _LATE + 50 - delay) for k, delay in enumerate(delays, 1))
        events = ",\n".join(call % (start - 5, k, start, duration, k, k) for k, start, duration in starts)
        (folder / f"rank{rank}.json").write_text(f'{{"distributedInfo":{{"rank":{rank}}},"traceEvents":[{events}]}}')
    return folder


def _training(steps: int) -> Path:
    if not (folder := CACHE / f"training-{steps}").exists():
        timed([sys.executable, "-c", _TRAINING.format(steps), folder])
    return folder


def _line(title: str, one: Run, two: Run) -> None:
    runs = " | ".join(f"{run.seconds:.2f} s, {run.megabytes:.0f} MB" for run in (one, two))
    print(f"| {title} | {runs} | time {two.seconds / one.seconds:.2f}×, memory {two.megabytes / one.megabytes:.2f}× |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--collectives", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=500, help="on each of 8 ranks, for the comparison")
    parser.add_argument("--hta", metavar="PYTHON")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each command, of which the median counts")
    given = parser.parse_args()
    print("| From A to B | A | B | B over A |\n" + "|---" * 4 + "|")
    folder = _collectives(given.ranks, given.collectives)
    plain, late = (
        timed([FLATSTAT, *command, folder, "--format", "json"], given.repeats, inputs=list(folder.iterdir()))
        for command in ([], ["stragglers"])
    )
    first = json.loads(late.output)["rows"][0]
    if (first["rank"], first["caused"]) != (given.ranks - 1, 1000 * _LATE * given.collectives):
        sys.exit(f"stragglers is wrong: {first}")
    _line(f"The profile to `stragglers`, {given.ranks:,} ranks of {given.collectives:,} collectives", plain, late)
    folder = _training(given.steps)
    plain, steps = (timed([FLATSTAT, *command, folder], given.repeats) for command in ([], ["steps"]))
    _line(f"The profile to `steps`, 8 ranks of {given.steps:,} steps", plain, steps)
    if given.hta:
        peer = timed([given.hta, "-c", _HTA, folder])
        rows = json.loads(timed([FLATSTAT, "steps", folder, "--format", "json"]).output)["rows"]
        if not math.isclose(sum(row["compute"] for row in rows) / 1000, float(peer.output.split()[-1]), rel_tol=1e-3):
            sys.exit("the two differ in the time spent computing")
        _line("`steps` to HolisticTraceAnalysis's temporal breakdown", steps, peer)


if __name__ == "__main__":
    main()
