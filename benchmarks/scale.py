"""Measures how time and memory grow with slices, files, cores and names, and checks each answer.

    python -m benchmarks.scale [--slices N] [--repeats N]

With the default of 10 M slices it needs about 40 GB in TMPDIR.
"""

import argparse
from functools import partial

from benchmarks.measure import Recipe, Run, profiled


def _line(title: str, before: Run, after: Run, verdict: str = "") -> None:
    verdict = verdict or f"time {after.seconds / before.seconds:.2f}×, memory {after.megabytes / before.megabytes:.2f}×"
    runs = " | ".join(f"{run.seconds:.2f} s, {run.megabytes:.0f} MB" for run in (before, after))
    print(f"| {title} | {runs} | {verdict} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--slices", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="runs of each command, of which the median counts")
    arguments = parser.parse_args()
    slices, measured = arguments.slices, partial(profiled, repeats=arguments.repeats)
    print("| From A to B | A | B | B over A |\n" + "|---" * 4 + "|")
    for title, (recipe, options) in {
        "in order": (Recipe(slices), []),
        "out of order": (Recipe(slices, "late"), []),
        "JSON": (Recipe(slices // 5, "json"), []),
        "JSON, `--sketch-size 256`": (Recipe(slices // 5, "json"), ["--sketch-size", "256"]),  # full at both sizes
    }.items():
        larger = recipe._replace(slices=10 * recipe.slices)
        _line(
            f"{recipe.slices / 1e6:g} M to {larger.slices / 1e6:g} M slices, {title}",
            measured(recipe, *options),
            measured(larger, *options),
        )

    whole, files = measured(Recipe(slices)), max(2, slices // 5000)
    many = measured(Recipe(slices // files, files=files))
    extra = (many.seconds - 1.5 * whole.seconds) / files * 1000
    _line(f"One file to {files:,} files with as many slices", whole, many, f"1.5× plus {extra:.2f} ms a file")
    _line(f"{files:,} to {4 * files:,} such files", many, measured(Recipe(slices // files, files=4 * files)))
    eight = Recipe(slices // 2, files=8)
    one, two = measured(eight, "-j", "1"), measured(eight, "-j", "2")
    _line("One core to two, on eight files", one, two, f"{one.seconds / two.seconds:.2f}× as fast")
    _line("The default to `--exact`", whole, measured(Recipe(slices), "--exact"))
    distinct = Recipe(slices * 14 // 25, distinct=True)  # one slice in ten is a step
    _line(
        f"400 to {distinct.slices * 0.9 / 1e6:.1f} M distinct names",
        measured(distinct._replace(distinct=False)),
        measured(distinct, repeats=1),
    )


if __name__ == "__main__":
    main()
