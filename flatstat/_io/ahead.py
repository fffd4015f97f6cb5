"""Runs one stage of reading on a second core."""

import contextlib
import queue
import threading
from collections.abc import Generator, Iterable
from typing import TypeVar

Item = TypeVar("Item")


def ahead(items: Iterable[Item], enabled: bool, depth: int = 4) -> Generator[Item]:
    """Yields `items`. If `enabled`, a thread makes up to `depth` in advance; making one must not block for long."""
    if not enabled:
        yield from items
        return
    ready: queue.Queue[tuple[Item] | BaseException | None] = queue.Queue(depth)
    stop = threading.Event()

    def work() -> None:
        try:
            for item in items:
                ready.put((item,))
                if stop.is_set():
                    return
            ready.put(None)
        except BaseException as error:
            ready.put(error)

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        while (entry := ready.get()) is not None:
            if isinstance(entry, BaseException):
                raise entry
            yield entry[0]
    finally:
        entry = None  # an error would refer to itself through this frame, and keep all that the callers have built
        stop.set()
        with contextlib.suppress(queue.Empty):
            while True:  # makes room for the thread's last item
                ready.get_nowait()
        thread.join()
