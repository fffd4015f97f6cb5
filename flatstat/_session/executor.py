"""Runs jobs on the cores of this machine, in threads or in worker processes.

The calling process is never forked. A worker is a new interpreter that exchanges pickles over its standard streams,
so callers may have other threads, be daemonic, or lack a `__main__` guard.
"""

import collections
import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Sequence
from typing import IO, Any, Generic, TypeVar, cast

from flatstat._model.errors import RunError
from flatstat._session.progress import ProgressCallback

Result = TypeVar("Result")
Job = Callable[[ProgressCallback], Result]  # must be picklable, and call its argument regularly
READY_LINE = b"flatstat worker ready\n"
_BOOTSTRAP = "import sys; sys.path[:] = sys.argv[1:]; from flatstat._session.worker import serve_jobs; serve_jobs()"


class _CancelledError(BaseException):
    """Unwinds a job whose result is no longer needed."""


def run_jobs(
    jobs: Sequence[Job[Result]], worker_count: int, advance: ProgressCallback, use_processes: bool
) -> Generator[Result]:
    """Yields the results in order of completion. Closing the generator cancels the remaining jobs."""
    if min(worker_count, len(jobs)) < 2:
        yield from (job(advance) for job in jobs)
        return
    with contextlib.closing(_Pool(jobs, advance)) as pool:
        pool.start_workers(min(worker_count, len(jobs)), use_processes)
        for _ in jobs:
            # The calling thread runs jobs until a worker has started, which also covers workers that never do.
            job = None if pool.has_worker or not use_processes else pool.take_job()
            yield job(pool.advance) if job else pool.take_result()


class _Pool(Generic[Result]):
    """One thread per worker, which runs jobs itself or relays them to its process."""

    def __init__(self, jobs: Sequence[Job[Result]], advance: ProgressCallback) -> None:
        self.has_worker = False
        self._jobs, self._advance = collections.deque(jobs), advance
        self._results: queue.SimpleQueue[tuple[Result] | BaseException] = queue.SimpleQueue()
        self._result_slots = threading.Semaphore(2)  # bounds the memory of results that wait for the caller
        self._threads: list[threading.Thread] = []
        self._processes: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_closed = threading.Lock(), False

    def start_workers(self, worker_count: int, use_processes: bool) -> None:
        for _ in range(worker_count):
            thread = threading.Thread(target=self._run_worker, args=(use_processes,), daemon=True)
            thread.start()
            self._threads.append(thread)

    def take_job(self) -> Job[Result] | None:
        with self._lock:
            return self._jobs.popleft() if self._jobs and not self._is_closed else None

    def take_result(self) -> Result:
        if isinstance(result := self._results.get(), BaseException):
            raise result
        self._result_slots.release()
        return result[0]

    def advance(self, byte_count: int) -> None:
        with self._lock:
            if self._is_closed:
                raise _CancelledError
            self._advance(byte_count)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._result_slots.release(len(self._threads) + 1)
        for process in self._processes:
            process.kill()
        for thread in self._threads:
            thread.join()

    def _run_worker(self, use_process: bool) -> None:
        # A process inherits this mask. So Ctrl-C reaches only the caller's main thread, which then closes the pool.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        with contextlib.ExitStack() as stack:
            process = self._start_process(stack) if use_process else None
            if use_process and not process:
                return
            self.has_worker = True
            try:
                while job := self.take_job():
                    result = self._relay_job(job, process) if process else job(self.advance)
                    self._result_slots.acquire()
                    self._results.put((result,))
                    del result
            except BaseException as error:
                self._results.put(error)

    def _start_process(self, stack: contextlib.ExitStack) -> "subprocess.Popen[bytes] | None":
        """Returns a process that has imported flatstat, or None if `sys.executable` cannot provide one."""
        if self._is_closed or not os.path.basename(sys.executable or "").lower().startswith("python"):
            return None  # in an embedding program, sys.executable is that program
        with contextlib.suppress(OSError):
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOTSTRAP, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
            )
            stack.callback(_stop_process, process)
            with self._lock:
                if self._is_closed:
                    return None
                self._processes.append(process)
            # The interpreter's start-up hooks may have printed something first.
            if any(line.endswith(READY_LINE) for line in cast(IO[bytes], process.stdout)):
                return process
        return None

    def _relay_job(self, job: Job[Result], process: "subprocess.Popen[bytes]") -> Result:
        try:
            _send_message(process, job)
            while isinstance(message := _receive_message(process), int):
                self.advance(message)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise RunError("a worker process was killed, perhaps for lack of memory; try a smaller -j") from error
        if isinstance(message, BaseException):
            raise message
        return cast(Result, message[0])


def _send_message(process: "subprocess.Popen[bytes]", message: object) -> None:
    pickle.dump(message, stream := cast(IO[bytes], process.stdin), pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _receive_message(process: "subprocess.Popen[bytes]") -> Any:
    return pickle.load(cast(IO[bytes], process.stdout))


def _stop_process(process: "subprocess.Popen[bytes]") -> None:
    with contextlib.suppress(OSError), process:  # closing stdin retries a write that has already failed
        process.kill()
