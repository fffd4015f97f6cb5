"""Has another core finish a job while this one goes on."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor


class Behind:
    """Runs jobs one after another. At most one is unfinished, and what it raises is raised by the next call."""

    def __init__(self) -> None:
        self._pool: ThreadPoolExecutor | None = None
        self._pending: Future[None] | None = None

    @property
    def has_thread(self) -> bool:
        return self._pool is not None

    def run(self, job: Callable[[], None], threaded: bool) -> None:
        self.wait()
        if threaded:
            from concurrent.futures import ThreadPoolExecutor

            self._pool = self._pool or ThreadPoolExecutor(1)
            self._pending = self._pool.submit(job)
        else:
            job()

    def wait(self) -> None:
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown()
