"""The main loop of a worker process that `executor.py` has started."""

import gc
import os
import pickle
import queue
import sys
import threading
import traceback

import flatstat._session.tasks  # noqa: F401 - the worker reports that it is ready only after the slow imports
from flatstat._native._core import keep_freed_memory
from flatstat._session.executor import READY_LINE, Job

_PROGRESS_BYTES = 4 << 20  # between two progress messages


def serve_jobs() -> None:
    """Answers each job on stdin with its progress as ints, and then its result in a tuple, or its exception."""
    gc.set_threshold(2_000_000, 20, 100)
    keep_freed_memory()
    output, lock, unreported_bytes = os.fdopen(os.dup(1), "wb"), threading.Lock(), 0
    os.dup2(2, 1)  # what a plug-in prints must not enter the stream of pickles
    jobs: queue.SimpleQueue[Job[object]] = queue.SimpleQueue()
    threading.Thread(target=_receive_jobs, args=(jobs,), daemon=True).start()

    def send_bytes(data: bytes) -> None:
        try:
            output.write(data)
            output.flush()
        except BrokenPipeError:
            os._exit(1)

    def send_message(message: object) -> None:
        send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def advance(byte_count: int, threshold: int = _PROGRESS_BYTES) -> None:
        nonlocal unreported_bytes
        with lock:
            unreported_bytes += byte_count
            if abs(unreported_bytes) >= threshold:
                send_message(unreported_bytes)
                unreported_bytes = 0

    send_bytes(READY_LINE)
    while True:
        try:
            result: object = (jobs.get()(advance),)
        except Exception as error:
            error.add_note(traceback.format_exc())
            result = error
        advance(0, threshold=0)
        send_message(result)
        del result


def _receive_jobs(jobs: "queue.SimpleQueue[Job[object]]") -> None:
    """Exits the process at the end of stdin, even during a job, since that means the parent has been killed."""
    try:
        while True:
            jobs.put(pickle.load(sys.stdin.buffer))
    except Exception as error:
        if not isinstance(error, EOFError | pickle.UnpicklingError):
            traceback.print_exc()
        os._exit(1)
