import gzip
import subprocess
import sys


def content(path):
    """Without compression, whose bytes depend on the build of zlib."""
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def test_the_script_reproduces_the_samples(samples, tmp_path):
    subprocess.run([sys.executable, "-B", samples / "make_traces.py", tmp_path], check=True)

    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert len(written) == 9
    assert [name for name in written if content(tmp_path / name) != content(samples / name)] == []
