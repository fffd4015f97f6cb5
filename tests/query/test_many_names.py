"""Names that native code admits and numbers are treated as Python would treat them."""

import re
import zlib

import numpy as np
import pytest
from tracing import complete, save_json

import flatstat
from flatstat._model.names import priority
from flatstat._model.options import Options
from flatstat._query import selecting
from flatstat._query.filters import FilterKeywords


def expected_priority(name):
    text = name.encode(errors="backslashreplace")
    hexadecimal, decimal = (max(map(len, re.findall(digits, text))) for digits in (rb"[0-9a-fA-F]*", rb"[0-9]*"))
    return hexadecimal if hexadecimal >= 8 else decimal, zlib.crc32(text) << 32 | zlib.adler32(text)


def test_priorities_are_those_that_saved_summaries_hold():
    random = np.random.default_rng(0)
    names = ["".join(random.choice(list("0123456789aFfgG@`_é\ud800"), size)) for size in [*range(200), 70_000]]
    assert list(map(priority, names)) == list(map(expected_priority, names))


@pytest.mark.parametrize("options", [{}, {"exclude": "nothing"}])
def test_the_least_names_keep_all_their_calls(tmp_path, monkeypatch, options):
    monkeypatch.setattr(selecting, "DEFAULT_MAX_NAMES", 50)
    names = [f"{stem} {number}" for number in range(400, 0, -1) for stem in ("op", "é", "MPI_x")]
    trace = save_json(tmp_path / "t.json", [complete(name, 2 * at, 1) for at, name in enumerate(names * 2)])
    counts = {row["name"]: row["count"] for row in flatstat.profile(trace, max_names=50, **options).rows}
    assert counts == dict.fromkeys(sorted(names, key=expected_priority)[:50], 2) | {"[other]": 2 * (len(names) - 50)}


@pytest.mark.parametrize("name", ["ProfilerStep#3", "ProfileStep#3", "nccl:all_reduce", "ncclSend", "pMpi_barrier_"])
def test_a_name_with_a_trait_is_never_plain(name):
    vocabulary = selecting.SelectingVocabulary(selecting.Selection(Options(FilterKeywords, {})), 10)
    assert vocabulary.describe(name).traits and vocabulary.name_table.plain_id(name) is None


def test_show_among_thousands_of_names_with_arguments(tmp_path):
    events = [complete(f"op_{at}", 2 * at, 1) | {"args": {"size": 1}} for at in range(2500)]
    sizes = [10 if at * at % 7 < 2 else 1 for at in range(100)]
    events += [
        complete("op_late", 10_000 + 200 * at, 10 * size) | {"args": {"size": size}} for at, size in enumerate(sizes)
    ]
    events += [complete("op_late_too", 100_000, 1)]
    trace = save_json(tmp_path / "t.json", events)
    shown = flatstat.show(trace, name="^op_late$")
    assert shown.rows[0]["key"] == "arg:size"
    assert "--include '^op_late$'" in shown.rows[0]["command"]
    assert shown.matches.rows[0]["percent"] == flatstat.profile(trace).rows[0]["percent"]
