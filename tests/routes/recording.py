"""One seeded recording of a small GPU program, as a DataFrame with a row for each span.

| Column | Meaning |
|---|---|
| `rank`, `tid` | Where the span ran. Device work has the `tid` of its launch. |
| `name`, `kind` | The kinds are `range`, `host`, `api`, `kernel` and `copy`. |
| `start`, `duration`, `self` | Nanoseconds. Each rank has a clock of its own. |
| `parent` | The name of the enclosing span on the thread. It is empty on a device. |
| `path` | The names from the thread's outermost span down, joined by `;`. Device work is under its launch. |
| `correlation` | The id that ties device work to its launch, or 0. Every rank counts from 1. |
| `launcher`, `delay` | The range around an API call or around work's launch, and work's time since that launch. |
| `device` | The device's number as text. It is empty on the host. |
| `bytes`, `grid_size` | The arguments of a copy and of a kernel, as text. Other spans leave them empty. |
"""

import itertools
import random

import pandas as pd

RANKS = (0, 1, 2)
DEVICE_KINDS = ("kernel", "copy")
KERNELS = ("void blas::gemm<float, 4>(float*, int)", "void blas::gemm<double, 2>(double*, int)", "fill")
# Nsight fixes the names of copies, and Ascend wants "memcpy" in them. The other formats take any name.
COPIES = ("[CUDA memcpy Host-to-Device]", "[CUDA memcpy Device-to-Host]")


def record(seed=0):
    chance = random.Random(seed)
    return pd.DataFrame([span for rank in RANKS for span in _Rank(rank, chance).run()])


class _Rank:
    """Plays one process. The spans of a thread are listed as they end, so children come before their parents."""

    def __init__(self, rank, chance):
        self.rank, self.chance = rank, chance
        self.spans, self.ids = [], itertools.count(1)
        self.idle_from = {"0": 0, "1": 0}

    def run(self):
        for tid, name, body in (11, "main", self.main), (12, "loader", self.loader):
            self.tid, self.now, self.stack = tid, 10**9 * (5 - self.rank) + 700 * tid, []
            self.call(name, "range", body)
        return self.spans

    def main(self):
        self.call("setup", "range", self.copy)
        for _ in range(4 + self.rank):
            self.call("step", "range", self.step)
        if self.rank == 1:  # The other ranks must count as idle in this row's imbalance.
            self.call("checkpoint", "range", self.copy)

    def step(self):
        self.call("solve", "range", self.solve)
        self.call("MPI_Allreduce", "host")
        self.call("hipDeviceSynchronize", "api")

    def solve(self):
        """Calls itself, both directly and through `smooth`."""
        self.kernel()
        if len(self.stack) < 6 and self.chance.random() < 0.7:
            self.call(self.chance.choice(["solve", "smooth"]), "range", self.solve)
        self.kernel()

    def loader(self):
        for _ in range(6):
            self.call("load", "range", self.copy)
        self.call("solve", "range", self.kernel)

    def kernel(self):
        grid_size = f"({self.chance.choice([64, 256, 1024])},2,1)"
        self.launch("hipLaunchKernel", self.chance.choice(KERNELS), "kernel", grid_size=grid_size)

    def copy(self):
        self.launch("hipMemcpyAsync", self.chance.choice(COPIES), "copy", bytes=str(512 * self.chance.randint(1, 9)))

    def launch(self, function, name, kind, **arguments):
        call = self.call(function, "api", correlation=next(self.ids))
        device = self.chance.choice("01")
        start = max(call["start"], self.idle_from[device]) + self.pause()
        duration = 2 * self.pause()
        self.idle_from[device] = start + duration
        cells = {"name": name, "kind": kind, "start": start, "duration": duration, "self": duration, "parent": ""}
        cells |= {"path": f"{call['path']};{name}", "launcher": call["parent"], "delay": start - call["start"]}
        self.spans.append(call | cells | {"device": device, **arguments})

    def call(self, name, kind, body=None, correlation=0):
        self.now += self.pause()
        span = {"rank": self.rank, "tid": self.tid, "name": name, "kind": kind, "start": self.now, "self": 0}
        span |= {"parent": self.stack[-1]["name"] if self.stack else "", "correlation": correlation}
        span |= {
            "launcher": span["parent"] if kind == "api" else "",
            "delay": None,
            "device": "",
            "bytes": "",
            "grid_size": "",
        }
        self.stack.append(span)
        span["path"] = ";".join(each["name"] for each in self.stack)
        if body:
            body()
        self.now += self.pause()
        self.stack.pop()
        span["duration"] = self.now - span["start"]
        span["self"] += span["duration"]
        if self.stack:
            self.stack[-1]["self"] -= span["duration"]
        self.spans.append(span)
        return span

    def pause(self):
        return 1 + int(self.chance.lognormvariate(7, 0.8))
