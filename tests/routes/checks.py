"""Runs a route under seeded options, and compares its rows with the reference."""

import math
import os
import random
import re

from routes import choices, reference

# Raise this for a longer search. The first cases stay the same.
CASES = int(os.environ.get("FLATSTAT_TEST_CASES", "3"))


def cases(seed, written, count=CASES, **narrowed):
    """Yields a source of chance, the options and the right rows for each case."""
    for number in range(count):
        chance = random.Random(f"{seed} {number}")
        for _ in range(3):  # Options that leave no call are drawn again, though a few such cases are welcome.
            options = choices.draw(chance, written.spans, **narrowed)
            if expected := reference.profile(written.spans, options):
                break
        print(f"Case {number}: {options}")  # pytest shows this if the case fails.
        yield chance, options | written.options, expected


def assert_rows(rows, expected, options, spans, may_be_null=()):
    """`rows` are flatstat's. A column in `may_be_null` must be right where it is given."""
    found = {tuple(row[key] for key in options["by"]): row for row in rows}
    assert len(found) == len(rows), "Two rows have one key."
    assert found.keys() == expected.keys()
    has_calls = "start" in spans
    for key, wanted in expected.items():
        row = found[key]
        if has_calls and (options.get("exact") or "sketch_size" not in options):
            assert row["error"] == 0, key
        for column, value in wanted.items():
            is_percentile = bool(re.match(r"p\d", column))
            # Totals by call path tell little of single calls, and even less of their self times.
            is_hidden = is_percentile or (options.get("metric") == "self" and column in ("min", "max", "std"))
            if row[column] is None and (column in may_be_null or (is_hidden and not has_calls)):
                continue
            tolerance = 1e-9 + (row["error"] if is_percentile else 0)
            assert _is_close(row[column], value, tolerance), f"{column} of {key} is {row[column]}, and not {value}."


def _is_close(got, wanted, tolerance):
    if got is None or wanted is None:
        return got is wanted
    return math.isclose(got, wanted, rel_tol=tolerance, abs_tol=1e-9)
