"""A seeded model of a small HIP flow solver: the calls that its host thread and its GPU queue would make."""

import contextlib
import random
from collections.abc import Iterator
from typing import NamedTuple

# Four launches a step, one on each patch of the mesh. The thin boundary patch makes a second, slow peak.
FLUX = "void hydro::flux_kernel<double, 3>(hydro::Patch<double> const*, double*, int)"
# The first call is slow, as it faults its pages in.
UPDATE = "void hydro::update_kernel<double>(double*, double const*, double, int)"
# A heavy tail.
REDUCE = (
    "void rocprim::detail::block_reduce_kernel<true, rocprim::default_config, double, double*, double*, "
    "rocprim::maximum<double> >(double*, unsigned long, double*, double, rocprim::maximum<double>)"
)
# Too few calls for a p99.
PACK = "hydro::pack_checkpoint(double const*, float*, unsigned long)"
KERNELS = (FLUX, UPDATE, REDUCE, PACK)

Size = tuple[int, int, int]
SQUARE_PATCH: Size = (256, 256, 1)
THIN_PATCH: Size = (4, 16384, 1)  # as many cells as a square one, but neighbouring lanes load far apart
TRANSPOSED_PATCH: Size = (16384, 4, 1)  # the fix
WORKGROUP: Size = (256, 1, 1)

BOOT_TIME = 86_400 * 10**9  # where the clock stands when the run starts
_WARM_UP_STEPS = 5
_CHECKPOINT_EVERY = 50
_US = 1000


class Call(NamedTuple):
    """One slice, in nanoseconds, under the category that rocprofiler-systems gives it."""

    path: tuple[str, ...]  # the enclosing host calls, then the name; just the name on the GPU
    category: str
    start: int
    end: int
    correlation: int | None = None
    grid: Size | None = None
    copied: int | None = None  # bytes

    @property
    def name(self) -> str:
        return self.path[-1]

    @property
    def on_gpu(self) -> bool:
        return self.category in ("rocm_kernel_dispatch", "rocm_memory_copy")


def simulate(seed: int, steps: int, *, fixed: bool = False, slowdown: float = 1.0) -> list[Call]:
    """The calls of one process, by start time. `slowdown` stretches every kernel, as a throttled GPU would."""
    solver = _Solver(random.Random(seed), TRANSPOSED_PATCH if fixed else THIN_PATCH, slowdown)
    solver.main(steps)
    return sorted(solver.calls, key=lambda call: (call.start, -call.end))


class _Solver:
    def __init__(self, chance: random.Random, boundary: Size, slowdown: float) -> None:
        self.calls: list[Call] = []
        self._chance, self._boundary, self._slowdown = chance, boundary, slowdown
        self._now = self._gpu_free = BOOT_TIME
        self._stack: list[str] = []
        self._correlation = 0

    def main(self, steps: int) -> None:
        with self._host("main"):
            self._copy("MEMORY_COPY_HOST_TO_DEVICE", 64 << 20)
            self._synchronize()
            with self._host("warm_up"):
                for step in range(_WARM_UP_STEPS):
                    self._timestep(step)
            self.calls.append(Call(("main", "warm-up done"), "rocm_marker_api", self._now + 1, self._now + 1))
            self._now += 2
            for step in range(_WARM_UP_STEPS, steps):
                self._timestep(step)

    def _timestep(self, step: int) -> None:
        with self._host("timestep", "rocm_marker_api"):
            with self._host("compute_fluxes"):
                for patch in (SQUARE_PATCH, SQUARE_PATCH, SQUARE_PATCH, self._boundary):
                    self._launch(FLUX, patch, self._around(900 if patch == THIN_PATCH else 100))
            with self._host("update_state"):
                self._launch(UPDATE, (262144, 1, 1), self._around(48_000 if step == 0 else 150))
                tail = 8 * _US * (self._chance.paretovariate(1.3) - 1)
                self._launch(REDUCE, (65536, 1, 1), self._around(25) + tail)
                self._copy("MEMORY_COPY_DEVICE_TO_HOST", self._chance.choice((64 << 10, 256 << 10, 1 << 20)))
                self._synchronize()
            if (step + 1) % _CHECKPOINT_EVERY == 0:
                with self._host("write_checkpoint"):
                    self._launch(PACK, (1048576, 1, 1), self._around(2_400, spread=0.01))
                    self._synchronize()

    @contextlib.contextmanager
    def _host(self, name: str, category: str = "host", correlation: int | None = None) -> Iterator[None]:
        start = self._now
        self._stack.append(name)
        self._now += round(self._around(2))
        yield
        self._now += round(self._around(1))
        self.calls.append(Call(tuple(self._stack), category, start, self._now, correlation))
        self._stack.pop()
        self._now += round(self._around(0.3))

    def _launch(self, kernel: str, grid: Size, duration: float) -> None:
        start, end = self._enqueue("hipLaunchKernel", duration * self._slowdown)
        self.calls.append(Call((kernel,), "rocm_kernel_dispatch", start, end, self._correlation, grid=grid))

    def _copy(self, direction: str, size: int) -> None:
        start, end = self._enqueue("hipMemcpyAsync", self._around(6 + size / 24_000))  # 24 GB/s
        self.calls.append(Call((direction,), "rocm_memory_copy", start, end, self._correlation, copied=size))

    def _enqueue(self, api: str, duration: float) -> tuple[int, int]:
        """Calls `api`, and gives the start and end of its work on the GPU."""
        self._correlation += 1
        with self._host(api, "rocm_hip_api", self._correlation):
            self._now += round(self._around(3, spread=0.3))
        start = max(self._now + round(self._around(5)), self._gpu_free + round(self._around(1.5)))
        self._gpu_free = start + round(duration)
        return start, self._gpu_free

    def _synchronize(self) -> None:
        with self._host("hipStreamSynchronize", "rocm_hip_api"):
            self._now = max(self._now, self._gpu_free)

    def _around(self, microseconds: float, spread: float = 0.04) -> float:
        return microseconds * _US * self._chance.lognormvariate(0, spread)
