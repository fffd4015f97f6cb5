"""Simulates data-parallel training with a planted fault, and writes each rank as PyTorch's profiler would.

python -m benchmarks.training FOLDER    # writes the sample run
"""

import contextlib
import gzip
import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

Fault = Literal["none", "kernel", "loader", "pause", "launch"]
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
GEMM = "ampere_sgemm_128x64_tn"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
_LAYERS = (4096, 2048, 2048, 1024)  # their widths
_MAIN, _AUTOGRAD, _COMPUTE, _COMM = 1, 2, 7, 20  # threads and streams


class Run(NamedTuple):
    seed: int
    ranks: int
    steps: int
    fault: Fault = "none"
    late: int = 0  # the rank that has the fault
    size: float = 0.3  # what the fault adds to the run, roughly, as a share of it
    noise: float = 0.03  # the sigma of the logarithm of every duration


SAMPLE = Run(seed=5, ranks=4, steps=20, fault="loader", late=2)
_STEP = 12_000  # microseconds, roughly


class _Rank:
    """One process and its GPU. Times are microseconds on a clock that all ranks share, until they are written."""

    def __init__(self, run: Run, rank: int) -> None:
        self._run, self._chance = run, random.Random(f"{run.seed} {rank}")
        self._fault = run.fault if rank == run.late else "none"
        self._offset, self._pid, self._device = self._chance.uniform(1e9, 2e9), 5000 + rank, rank % 8
        self._pause_in = self._chance.randrange(run.steps)
        self.events: list[dict[str, Any]] = []
        self.now, self._ids = self._chance.uniform(0, 100), 0
        self.free = {_COMPUTE: 0.0, _COMM: 0.0}  # when each stream ends its work so far
        self.buckets: list[tuple[int, float]] = []  # the id of each all-reduce, and when its input is ready

    def _noisy(self, time: float) -> float:
        return time * self._chance.lognormvariate(0, self._run.noise)

    def _write(self, name: str, category: str, place: tuple[int, int], start: float, end: float, **args: Any) -> None:
        start, end = round(self._offset + start), round(self._offset + end)
        event = {"ph": "X", "cat": category, "name": name, "pid": place[0], "tid": place[1]}
        self.events.append(event | {"ts": start, "dur": end - start, "args": args})

    @contextlib.contextmanager
    def _call(self, name: str, category: str, thread: int = _MAIN, **args: Any) -> Iterator[None]:
        start, self.now = self.now, self.now + self._noisy(10)
        yield
        self.now += self._noisy(4)
        self._write(name, category, (self._pid, self._pid + thread - 1), start, self.now, **args)
        self.now += 2

    def _launch(self, thread: int, function: str = "cudaLaunchKernel") -> int:
        self._ids += 1
        with self._call(function, "cuda_runtime", thread, correlation=self._ids):
            if self._fault == "launch" and function == "cudaLaunchKernel":  # the device hides the first 0.7 steps
                self.now += self._noisy((0.7 + self._run.size) * _STEP / (4 * len(_LAYERS) + 2))
        return self._ids

    def work(self, name: str, category: str, stream: int, launch: int, start: float, end: float, **args: Any) -> None:
        args |= {"device": self._device, "stream": stream, "correlation": launch}
        self._write(name, category, (self._device, stream), start, end, **args)
        self.free[stream] = end

    def _operator(self, name: str, kernel: str, time: float, thread: int = _MAIN, width: int = 0) -> None:
        is_copy = kernel.startswith("Memcpy")
        with self._call(name, "cpu_op", thread, **({"Input Dims": [[512, width], [width, width]]} if width else {})):
            launch = self._launch(thread, "cudaMemcpyAsync" if is_copy else "cudaLaunchKernel")
            start = max(self.now, self.free[_COMPUTE]) + 2
            time *= 1 + 1.5 * self._run.size * (self._fault == "kernel" and kernel == GEMM)
            self.work(kernel, "gpu_memcpy" if is_copy else "kernel", _COMPUTE, launch, start, start + self._noisy(time))

    def step(self, index: int) -> Iterator[None]:
        """Stops once, when it has launched its all-reduces, so that the caller can play those."""
        with self._call(f"ProfilerStep#{index + 1}", "user_annotation"):
            with self._call(LOADER, "user_annotation"):
                self.now += self._noisy(600)
                if self._fault == "loader":
                    self.now += self._run.size * _STEP * self._chance.lognormvariate(-0.3, 0.8)
            self._operator("aten::copy_", "Memcpy HtoD (Pinned -> Device)", 300)
            if self._fault == "pause" and index == self._pause_in:  # as by the garbage collector, which no call records
                self.now += self._run.size * _STEP * self._run.steps
            for width in _LAYERS:
                self._operator("aten::linear", GEMM, width * 0.3, width=width)
                self._operator("aten::relu", "relu_kernel", 150)
            for layer, width in enumerate(reversed(_LAYERS)):
                self._operator("ReluBackward0", "relu_backward_kernel", 150, _AUTOGRAD)
                self._operator("AddmmBackward0", GEMM, width * 0.6, _AUTOGRAD)
                if layer % 2:
                    with self._call("nccl:all_reduce", "user_annotation", _AUTOGRAD):
                        self.buckets.append((self._launch(_AUTOGRAD), max(self.now, self.free[_COMPUTE])))
            yield
            self.free[_COMPUTE] = max(self.free.values())
            self._operator("Optimizer.step#SGD.step", "multi_tensor_apply_kernel", 400)
            with self._call("aten::item", "cpu_op"), self._call("cudaStreamSynchronize", "cuda_runtime"):
                self.now = max(self.now, self.free[_COMPUTE])


def write(run: Run, folder: Path) -> None:
    ranks, chance = [_Rank(run, rank) for rank in range(run.ranks)], random.Random(run.seed)
    for index in range(run.steps):
        steps = [rank.step(index) for rank in ranks]
        for step in steps:
            next(step)
        for bucket in range(len(_LAYERS) // 2):
            calls = [(rank, *rank.buckets.pop(0)) for rank in ranks]
            starts = [max(ready, rank.free[_COMM]) + 3 for rank, _, ready in calls]
            end = max(starts) + 700 * chance.lognormvariate(0, run.noise)
            for (rank, launch, _), start in zip(calls, starts, strict=True):
                args = {"Process Group Name": "0", "Seq": 2 * index + bucket + 1}
                rank.work(ALL_REDUCE, "kernel", _COMM, launch, start, end + chance.uniform(0, 10), **args)
        for step in steps:
            next(step, None)
    folder.mkdir(parents=True, exist_ok=True)
    for number, rank in enumerate(ranks):
        about = {"backend": "nccl", "rank": number, "world_size": run.ranks}
        text = json.dumps({"schemaVersion": 1, "distributedInfo": about, "traceEvents": rank.events})
        (folder / f"rank{number}.json.gz").write_bytes(gzip.compress(text.encode(), 6, mtime=0))


if __name__ == "__main__":
    write(SAMPLE, Path(sys.argv[1]))
