import os
import signal
import stat
import subprocess
import sys
import threading

import pytest

from flatstat._io.files import check_writable, replaced
from flatstat._model.errors import FlatstatError


def write(path, text="new"):
    with replaced(path) as temporary:
        temporary.write_text(text)


def python(code, *arguments, **keywords):
    prelude = "import os, sys; from flatstat._io.files import replaced\n"
    return subprocess.run([sys.executable, "-c", prelude + code, *arguments], timeout=60, check=False, **keywords)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "out.csv"
    path.write_text("old")
    return path


def test_a_new_file_has_the_permissions_of_any_other(tmp_path):
    before = os.umask(0o027)
    try:
        write(tmp_path / "new")
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "new").stat().st_mode) == 0o640


def test_a_replaced_file_keeps_its_permissions(old):
    old.chmod(0o604)
    write(old)
    assert (old.read_text(), stat.S_IMODE(old.stat().st_mode)) == ("new", 0o604)


def test_ctrl_c_leaves_the_old_file_and_nothing_else(old):
    with pytest.raises(KeyboardInterrupt), replaced(old) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


def test_a_kill_leaves_the_old_file(old):
    done = python("with replaced(sys.argv[1]) as path: path.write_text('half'); os.kill(os.getpid(), 9)", old)
    assert done.returncode == -signal.SIGKILL
    assert old.read_text() == "old"


def test_running_out_of_room_leaves_the_old_file(old):
    code = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))\n"
        "with replaced(sys.argv[1]) as path: path.write_bytes(bytes(5000))"
    )
    assert (
        f"FlatstatError: cannot write {old}: File too large" in python(code, old, capture_output=True, text=True).stderr
    )
    assert old.read_text() == "old"
    assert list(old.parent.iterdir()) == [old]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs Linux")
def test_a_full_device_is_a_clear_error():
    with pytest.raises(FlatstatError, match="cannot write /dev/full: No space left on device"):
        write("/dev/full")


@pytest.mark.parametrize("dangling", [False, True])
def test_a_symbolic_link_stays_a_link(old, dangling):
    link = old.with_name("latest")
    link.symlink_to(old.name)
    if dangling:
        old.unlink()
    write(link)
    assert link.is_symlink()
    assert old.read_text() == "new"


def test_a_pipe_receives_the_bytes(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    check_writable(pipe)  # must not open it, which would block, or end the reader's input
    received = []
    reader = threading.Thread(target=lambda: received.append(pipe.read_text()), daemon=True)
    reader.start()
    write(pipe)
    reader.join(10)
    assert received == ["new"]
    assert pipe.is_fifo()


def test_the_null_device_stays_a_device():
    write(os.devnull)
    assert stat.S_ISCHR(os.stat(os.devnull).st_mode)


def test_dev_stdout_adds_to_a_log(old):
    with old.open("a") as log:
        python("with replaced('/dev/stdout') as path: path.write_text(' new')", stdout=log)
    assert old.read_text() == "old new"


@pytest.mark.parametrize("attempt", [check_writable, write])
@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/out.csv", "there is no folder"),
        ("absent/", "there is no folder"),
        (".", "it is a folder"),
        ("out.csv/x", "Not a directory"),
        ("x" * 300, "too long"),
    ],
)
def test_an_unwritable_path_is_named_with_the_cause(old, attempt, name, cause):
    with pytest.raises(FlatstatError, match=f"cannot write {old.parent}.*{cause}"):
        attempt(f"{old.parent}/{name}")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anything")
def test_a_read_only_file_is_not_replaced(old):
    old.chmod(0o444)
    with pytest.raises(FlatstatError, match="Permission denied"):
        write(old)


def test_checking_changes_nothing(old):
    check_writable(old)
    check_writable(old.with_name("other"))
    assert [(path, path.read_text()) for path in old.parent.iterdir()] == [(old, "old")]
