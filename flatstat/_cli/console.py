"""The standard streams, and what goes to standard error: notices, errors and progress."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Iterable, Iterator

from flatstat._model.errors import FlatstatError
from flatstat._model.names import printable
from flatstat._model.notices import Notice
from flatstat._session.progress import Meter, watched

GATE_FAILED = 3
STRICT_FAILED = "flatstat: --strict: recorded data was lost; see the warnings"
_QUIET_SECONDS = 0.7  # a shorter read shows no bar, and does not pay for importing one


class _ClosedOutput(io.RawIOBase):
    def writable(self) -> bool:
        return True

    def write(self, data: object, /) -> int:
        if not data:
            return 0
        raise FlatstatError("standard output is closed; -o writes the result to a file")


def replace_closed_streams() -> None:
    """Python has None for a stream that was closed, as by `>&-`. A command that does not use it still succeeds."""
    # The next file to be opened would otherwise take the number of a closed stream, and be mistaken for it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(_ClosedOutput(), "utf-8", write_through=True)
    if sys.stderr is None:
        sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115 - it lasts as long as the process


def say(line: str) -> None:
    """Messages quote file names and a trace's names, so they are made safe for the terminal."""
    print(printable(line), file=sys.stderr)


def print_notices(notices: Iterable[Notice]) -> None:
    for notice in notices:
        say(f"{'warning' if notice.lost else 'note'}: {notice.message}")


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """Shows a bar on a terminal while inputs are read."""
    if not sys.stderr.isatty():
        yield
        return
    meter, finished = Meter(), threading.Event()
    token = watched.set(meter)
    thread = threading.Thread(target=_draw, args=(meter, finished), daemon=True)
    thread.start()
    try:
        yield
    finally:
        finished.set()
        thread.join()
        watched.reset(token)


def _draw(meter: Meter, finished: threading.Event) -> None:
    if finished.wait(_QUIET_SECONDS):
        return
    from rich import progress
    from rich.console import Console

    columns = "{task.description}", progress.BarColumn(), progress.DownloadColumn(), progress.TimeElapsedColumn()
    settings = {"transient": True, "auto_refresh": False, "redirect_stdout": False, "redirect_stderr": False}
    with progress.Progress(*columns, console=Console(stderr=True), **settings) as bar:  # type: ignore[arg-type]
        task = bar.add_task("reading", total=None)
        while not finished.is_set():
            # After the last byte, a trace that was out of order is still being merged.
            is_done = 0 < meter.total <= meter.done
            step = "summing up" if is_done else "reading" if meter.passes < 2 else f"pass {meter.passes}"
            done = min(meter.done, meter.total or meter.done)
            bar.update(task, description=step, completed=done, total=meter.total or None, refresh=True)
            finished.wait(0.1)
