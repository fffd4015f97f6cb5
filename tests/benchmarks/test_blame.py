import gzip
import subprocess
import sys
from pathlib import Path


def run(*arguments):
    command = [sys.executable, "-W", "error", "-m", *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, check=True).stdout


def test_each_planted_fault_is_found():
    lines = run("benchmarks.blame", "--trials", "2").splitlines()[2:]
    rates = {line.split("|")[1].strip(): [float(cell.strip(" %")) for cell in line.split("|")[2:-1]] for line in lines}
    assert rates.pop("none") == [0, 0, 0, 0]
    assert rates == {fault: [100, 0, 100, 0] for fault in ("kernel", "loader", "pause", "launch")}


def test_the_simulation_reproduces_the_sample(samples, tmp_path):
    run("benchmarks.training", str(tmp_path))
    written, kept = (
        {path.name: gzip.decompress(path.read_bytes()) for path in folder.iterdir()}
        for folder in (tmp_path, samples / "training")
    )
    assert written == kept
