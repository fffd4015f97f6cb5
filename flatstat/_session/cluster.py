"""Runs tasks on dask.distributed. Workers read the files themselves, and only summaries cross the network.

Jobs and results travel as bytes, so that Dask never has to import flatstat to deserialize them. A failure to do
that would be logged on the cluster, and leave the client waiting.
"""

import contextlib
import functools
import importlib.metadata
import os
import pickle
import time
from collections.abc import Callable, Iterator
from typing import Any

from flatstat._io.extras import require
from flatstat._model.errors import FlatstatError, RunError
from flatstat._query.summary import Summary
from flatstat._session.progress import Meter
from flatstat._session.recording import Scan
from flatstat._session.tasks import Outcome, Task, list_files, merged, summarise

_FAN_IN = 8
_CONNECT_SECONDS, _WORKER_SECONDS = 10, 600


@contextlib.contextmanager
def connect_client(scheduler: str) -> Iterator[Any]:
    """Yields a client of the scheduler at the address `scheduler`, or of the one that wrote that scheduler file."""
    distributed = require("distributed", "dask", "--scheduler")
    is_file = os.path.isfile(scheduler)
    if not is_file and ":" not in scheduler:
        raise FlatstatError(
            f"--scheduler {scheduler}: no such scheduler file, and not an address such as tcp://host:8786"
        )
    location = {"scheduler_file" if is_file else "address": scheduler}
    try:
        client = distributed.Client(**location, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, KeyError) as error:
        raise FlatstatError(f"--scheduler {scheduler}: cannot connect ({error})") from error
    with client:
        yield client


def run_partitions(partitions: list[list[Task]], scan: Scan, client: Any, meter: Meter) -> Outcome:
    """If a worker dies, Dask reruns its jobs elsewhere. They depend only on the files, so the result is the same."""
    distributed = require("distributed", "dask", "client=")
    scan = scan._replace(advance=Meter().advance)  # progress is counted here, as each partition completes
    check_version, run_job = _define_remote_functions(importlib.metadata.version("flatstat"))

    def submit_job(stage: str, job: Callable[..., Outcome], *inputs: Any) -> Any:
        key = f"flatstat-{stage}-{os.urandom(16).hex()}"
        return client.submit(functools.partial(run_job, pickle.dumps(job)), *inputs, key=key, pure=False)

    try:
        client.run_on_scheduler(check_version, f"scheduler {client.scheduler.address}")
        futures = [submit_job("read", functools.partial(_read_partition, tasks, scan)) for tasks in partitions]
        for future, tasks in zip(futures, partitions, strict=True):
            size = sum(file.size for file in list_files(tasks))
            future.add_done_callback(lambda _, size=size: meter.advance(size))
        while len(futures) > 1:
            groups = [futures[first : first + _FAN_IN] for first in range(0, len(futures), _FAN_IN)]
            futures = [submit_job("merge", functools.partial(_merge_outcomes, scan), *group) for group in groups]
        _wait_for_worker(client, futures[0])
        outcome: Outcome = pickle.loads(futures[0].result())
    except ImportError as error:
        raise RunError(f"{error}; install the same version of flatstat on every node") from error
    except (distributed.KilledWorker, distributed.CancelledError, OSError) as error:
        raise RunError(f"the Dask cluster failed ({type(error).__name__}: {error})") from error
    return outcome


def _define_remote_functions(expected_version: str) -> tuple[Callable[[str], None], Callable[..., bytes]]:
    """Local functions are pickled by value, so these two run on a node without flatstat. They use no global name."""

    def check_version(node: str) -> None:
        import importlib.metadata

        try:
            version = importlib.metadata.version("flatstat")
            importlib.import_module("flatstat._native._core")
        except ImportError as error:
            raise ImportError(f"the Dask {node} cannot import flatstat ({error})") from None
        if version != expected_version:
            raise ImportError(f"the Dask {node} has flatstat {version}, but the client has {expected_version}")

    def run_job(job: bytes, *inputs: bytes) -> bytes:
        import pickle

        from distributed import get_worker

        check_version(f"worker {get_worker().address}")
        return pickle.dumps(pickle.loads(job)(*inputs), pickle.HIGHEST_PROTOCOL)

    return check_version, run_job


def _read_partition(tasks: list[Task], scan: Scan) -> Outcome:
    """A file that only this worker lacks is a fault of the cluster, so it fails the run even with --keep-going."""
    worker = require("distributed", "dask", "client=").get_worker().address
    for file in list_files(tasks):
        for path, version in file.versions:
            try:
                with open(path, "rb") as stream:
                    size = os.fstat(stream.fileno()).st_size
                problem = f"it has {size:,} bytes there, and {version.size:,} here" if size != version.size else ""
            except OSError as error:
                problem = error.strerror or str(error)
            if problem and version.is_readable:
                remedy = "every worker must see the inputs under the same paths"
                raise RunError(f"{path}: the Dask worker {worker} cannot read this file ({problem}); {remedy}")
    return summarise(tasks, scan)


def _merge_outcomes(scan: Scan, *pickled_outcomes: bytes) -> Outcome:
    return merged([Outcome(Summary(scan.query), []), *map(pickle.loads, pickled_outcomes)])


def _wait_for_worker(client: Any, future: Any) -> None:
    """An adaptive cluster starts workers only once it has tasks, and may retire them as soon as those are done."""
    deadline = time.monotonic() + _WORKER_SECONDS
    while not future.done() and not client.nthreads():
        if time.monotonic() > deadline:
            future.cancel()
            raise RunError(f"the Dask cluster had no worker within {_WORKER_SECONDS} seconds")
        time.sleep(0.2)
