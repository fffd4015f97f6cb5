"""Real files from each producer, against answers from Perfetto's trace processor and from direct queries."""

import csv
import json
import os
import runpy
import shlex

import pytest
from click.testing import CliRunner

from flatstat._cli.profile import command

GROUPS = [
    "perfetto",
    "perfetto-conformance",
    "json",
    "json-conformance",
    "timemory",
    "link",
    "rocm",
    "ascend",
    "nsys",
    pytest.param("engine", marks=pytest.mark.slow),
]
OPTIONS = ["--by", "name", "--percentiles", "1,16,50,84,99", "--format", "json"]


@pytest.mark.parametrize("group", GROUPS)
def test_every_case_is_right(shared, group, monkeypatch):
    """The command runs in this process, since most cases take far less time than starting Python."""
    corpus = shared / "corpus"
    differences = runpy.run_path(str(corpus / "check.py"))["differences"]
    with (corpus / "cases.tsv").open(encoding="utf-8") as file:
        cases = [case for case in csv.DictReader(file, delimiter="\t") if case["group"] == group]
    assert cases
    monkeypatch.chdir(corpus)
    if not os.environ.get("TRACE_PROCESSOR"):
        monkeypatch.setenv("TRACE_PROCESSOR", str(shared / "reference" / "trace_processor_shell"))
    wrong = {}
    for case in cases:
        done = CliRunner().invoke(command, [*shlex.split(case["arguments"]), *OPTIONS], standalone_mode=False)
        if done.exit_code or done.return_value:
            wrong[case["arguments"]] = [repr(done.exception), done.stderr]
        elif found := differences(json.loads(done.stdout)["rows"], corpus / "expected" / case["expected"]):
            wrong[case["arguments"]] = found
    assert wrong == {}
