"""Times flatstat beside Perfetto's trace processor and beside `cat`, and checks its answers.

    python -m benchmarks.speed [--slices N] [--repeats N] [--real TRACE]

Set TRACE_PROCESSOR to a trace_processor_shell for that comparison. It gets a smaller trace, since it
holds all of it in memory, and is timed over loading and one GROUP BY. flatstat is timed as a whole process.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import CACHE, FLATSTAT, Recipe, Run, made, profiled, timed

_PEER = """
import sys, time
from perfetto.trace_processor import TraceProcessor, TraceProcessorConfig
def pieces(file, times):
    times.append(time.perf_counter())  # the engine has started up by now
    while piece := file.read(1 << 24):
        yield piece
times, config = [], TraceProcessorConfig(bin_path=sys.argv[2], load_timeout=120)
with TraceProcessor(pieces(open(sys.argv[1], "rb"), times), config=config) as engine:
    rows = list(engine.query("SELECT count(*) AS calls, sum(dur) FROM slice WHERE dur >= 0 GROUP BY name"))
    print(sum(row.calls for row in rows) / (time.perf_counter() - times[0]))
"""
# Runs the command, and prints the seconds that it spent in the one part that threads would share.
_DECODING = """
import sys, time
from flatstat.__main__ import main
from flatstat._formats.chrome.decoding import Decoding
blocks, spent = Decoding.blocks, [0.0]
def timed_blocks(self):
    spent[0] -= time.perf_counter()
    for block in blocks(self):
        spent[0] += time.perf_counter()
        yield block
        spent[0] -= time.perf_counter()
    spent[0] += time.perf_counter()
Decoding.blocks = timed_blocks
main()
print(spent[0])
"""
_SAMPLE = Path(__file__).parents[1] / "sample_traces" / "trace.proto"
_INFLATE = "import sys; from isal import igzip; file = igzip.open(sys.argv[1])\nwhile file.read(1 << 20): pass"


def _line(title: str, slices: int, run: Run, trace: Path, smaller: Recipe | None, repeats: int) -> None:
    rate, ratio = slices / run.seconds, "not run"
    if engine := os.environ.get("TRACE_PROCESSOR"):
        peer_trace = made(smaller) / "trace-0" if smaller else trace
        whole = rate / float(timed([sys.executable, "-c", _PEER, peer_trace, engine]).output)
        reading = run.seconds - timed([FLATSTAT, _SAMPLE], repeats).seconds
        ratio = f"{whole:.0f}×" + (f" ({whole * run.seconds / reading:.0f}×)" if reading > run.seconds / 4 else "")
    cat = timed(["cat", trace], repeats, keep_output=False).seconds
    size = f"{slices / 1e6:.1f} M, {trace.stat().st_size / 1e6:.0f} MB"
    print(
        f"| {title} | {size} | {run.seconds:.2f} s | {run.megabytes:.0f} MB | {ratio} | {run.seconds / cat:.0f}× |",
        flush=True,
    )


def _traces(slices: int, real: Path | None, repeats: int) -> None:
    print(
        "| Trace | Slices, size | Time | Peak memory | Rate over the peer's (without start-up) | Time over `cat`'s |\n"
        + "|---" * 6
        + "|"
    )
    recipes = {
        "Like PyTorch's": Recipe(slices // 5, "pytorch", tracks=2),
        "Like rocprofv3's": Recipe(slices // 3, "rocprofv3"),
        "Like rocprofiler-systems'": Recipe(slices // 5, "rocprofsys"),
        "In time order": Recipe(slices),
        "Out of order all along": Recipe(slices, "late"),
        "One step back, at the end": Recipe(slices, "last"),
        "10,000 tracks": Recipe(slices, tracks=10_000),
        "50,000 names": Recipe(slices, names=50_000),
        "Chrome JSON": Recipe(slices // 5, "json"),
    }
    for title, recipe in recipes.items():
        smaller = recipe._replace(slices=min(slices // 10, recipe.slices // 4))
        _line(title, recipe.slices, profiled(recipe, repeats=repeats), made(recipe) / "trace-0", smaller, repeats)
    if real:
        run = timed([FLATSTAT, real, "--format", "json"], repeats, inputs=[real])
        _line(real.name, sum(row["count"] for row in json.loads(run.output)["rows"]), run, real, None, repeats)


def _gzip(recipe: Recipe, repeats: int) -> None:
    packed = CACHE / f"{made(recipe).name}.gz"
    if not packed.exists():
        with packed.with_suffix(".part").open("wb") as file:
            subprocess.run(["gzip", "-c", made(recipe) / "trace-0"], stdout=file, check=True)
        packed.with_suffix(".part").rename(packed)
    ours, plain = (profiled(recipe, repeats=repeats, path=path) for path in (packed, None))
    alone = timed([sys.executable, "-c", _INFLATE, packed], repeats, keep_output=False)
    ratio = ours.processor_seconds / (alone.processor_seconds + plain.processor_seconds)
    print(f"\n{recipe.order}, gzipped: {ours.seconds:.2f} s, {ours.megabytes:.0f} MB; plain: {plain.seconds:.2f} s")
    print(f"  processor time over that of ISA-L's inflating and the plain read together: {ratio:.2f}×")


def _cores(recipe: Recipe, repeats: int) -> None:
    one, every = (profiled(recipe, *options, repeats=repeats).seconds for options in (["-j", "1"], []))
    print(f"\n{recipe.order}, on one core: {one:.2f} s; on all: {every:.2f} s")
    run = timed([sys.executable, "-P", "-c", _DECODING, made(recipe), "-j", "1", "--format", "json"], repeats)
    print(f"  all but the decoding, which is what stays serial: {1 - float(run.output.split()[-1]) / run.seconds:.0%}")


def _start_up(repeats: int) -> None:
    ours, numpy = (
        timed(command, repeats).seconds for command in ([FLATSTAT, _SAMPLE], [sys.executable, "-c", "import numpy"])
    )
    print(f"\nThe README's example: {ours * 1000:.0f} ms, {ours / numpy:.2f}× `import numpy`")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--slices", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each command, of which the median counts")
    parser.add_argument("--real", type=Path, help="a trace of your own, which both programs read whole")
    arguments = parser.parse_args()
    _traces(arguments.slices, arguments.real, arguments.repeats)
    pytorch = Recipe(arguments.slices // 5, "pytorch", tracks=2)
    for recipe in pytorch, Recipe(arguments.slices):
        _gzip(recipe, arguments.repeats)
    _cores(pytorch, arguments.repeats)
    _start_up(7 * arguments.repeats)  # Such short runs vary more.


if __name__ == "__main__":
    main()
