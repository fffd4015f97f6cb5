import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

# OpenBLAS's idle threads would spin in each process that imports numpy, on the cores of the other tests.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    for name in ("FLATSTAT_PERCENTILES", "NO_COLOR", "FORCE_COLOR", "COLUMNS"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_traces"


@pytest.fixture(scope="session")
def shared():
    """Real files with known answers, which are kept outside the project."""
    folder = ROOT.parent / "shared"
    if not (folder / "corpus").is_dir():
        pytest.skip("no corpus of real files beside the checkout")
    return folder


@pytest.fixture(scope="session")
def run():
    """Runs the installed command, and checks its status and that it shows no traceback."""

    def run(*arguments, status=0, **keywords):
        command = [Path(sys.executable).with_name("flatstat"), *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=False, **keywords)
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def run_json(run):
    return lambda *arguments, **keywords: json.loads(run(*arguments, "--format", "json", **keywords).stdout)
