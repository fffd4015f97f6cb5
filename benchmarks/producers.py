"""Lays calls out as real profilers do, with the arguments, flows, counters and order that cost a reader time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Bytes = NDArray[np.uint8]

ANNOTATIONS = ("begin_ns", "end_ns", "delta_ns", "tid", "kind", "operation", "corr_id")
COUNTERS = 1 << 20  # the uuid of the first counter's track
_PYTORCH_EPOCH = 1_700_000_000 * 10**9
_KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::(anonymous namespace)::stage_{0}<float>, "
    "at::detail::Array<char*, 3> >(int, at::native::(anonymous namespace)::stage_{0}<float>, "
    "at::detail::Array<char*, 3>)"
)
_OF_A_KERNEL = (
    '"queued": 0, "device": 0, "context": 1, "stream": 7, "registers per thread": 32, "shared memory": 0, '
    '"blocks per SM": 9.800000, "warps per SM": 39.200001, "grid": [784, 1, 1], "block": [128, 1, 1], '
    '"est. achieved occupancy %": 61'
)


def varints(values: Any, size: int) -> Bytes:
    """Padded to `size` bytes each."""
    groups = np.asarray(values)[..., None] >> 7 * np.arange(size) & 127
    groups[..., :-1] |= 128
    return np.asarray(groups, np.uint8)


def _joined(parts: Sequence[Any], shape: tuple[int, ...]) -> Bytes:
    return np.concatenate(
        [np.broadcast_to(np.asarray(each, np.uint8), (*shape, np.shape(each)[-1])) for each in parts], -1
    )


def packets(parts: Sequence[Any], shape: tuple[int, ...]) -> Bytes:
    """One for each entry of `shape`. The parts begin with a tag and a byte for the length, which is filled in."""
    rows = _joined(parts, shape)
    rows[..., 1] = rows.shape[-1] - 2
    return rows


def _with_event(track: int, times: Ints, *event: Any) -> Bytes:
    """The timestamp with its clock, the event, and the fields that a tracing service adds."""
    service = [0x68, 2, 0xD0, 0x03, 6, 0x18, 0, 0xF8, 0x04, 0, 0x50], varints(track + 1, 1)
    return packets(
        [[0x0A, 0, 0x40], varints(times, 8), packets([[0x5A, 0], *event], times.shape), *service], times.shape
    )


def rocprofv3(track: int, names: Ints, starts: Ints, ends: Ints) -> bytes:
    """Each begin has seven annotations and a flow, and its end follows at once. A range comes after its calls."""
    ids = starts % (1 << 20)
    values = (starts, 8), (ends, 8), (ends - starts, 5), (track, 2), (1, 1), (names, 2), (ids, 3)
    notes = [packets([[0x22, 0, 0x08, iid, 0x18], varints(*each)], starts.shape) for iid, each in enumerate(values, 1)]
    flow = [0xF9, 0x02], ids[..., None] >> 8 * np.arange(8) & 255
    begins = _with_event(track, starts, [0x18, 1], *notes, [0x48, 1, 0x50], varints(names + 1, 2), *flow)
    return np.roll(np.concatenate([begins, _with_event(track, ends, [0x48, 2])], -1), -1, axis=1).tobytes()


def samples(track: int, times: Ints) -> Bytes:
    """Two samples of a counter for each event. They are most of what rocprofiler-systems writes."""
    value = (times % 300).astype(np.float64)[..., None].view(np.uint8)
    return np.tile(_with_event(track, times, [0x48, 4, 0x58], varints(COUNTERS + track, 3), [0xE1, 0x02], value), 2)


def pytorch(track: int, names: Ints, starts: Ints, durations: Ints, first_id: int) -> bytes:
    """A third each of operators, launches and kernels. The operators come first, and the others have flows."""
    operators, others = list[str](), list[str]()
    columns = (column.ravel().tolist() for column in (names, starts + _PYTORCH_EPOCH, durations))
    for index, (name, start, duration) in enumerate(zip(*columns, strict=True)):
        sort, number = index % 10 % 3 if name else 0, first_id + index // 10 * 10 + (index % 10 + 2) // 3
        place = f'"pid": {int(sort != 2)}, "tid": {track + 1}'
        time = f'"ts": {start // 1000}.{start % 1000:03}'
        category, text, args = (
            ("cpu_op", f"aten::op_{name}" if name else "step", f'"Sequence number": {number}, "Ev Idx": {index}'),
            ("cuda_runtime", "cudaLaunchKernel", f'"cbid": 211, "correlation": {number}'),
            ("kernel", _KERNEL.format(name), f'"correlation": {number}, {_OF_A_KERNEL}'),
        )[sort]
        event = (
            f'  {{\n    "ph": "X", "cat": "{category}", "name": "{text}", {place},\n    {time}, '
            f'"dur": {duration / 1000:.3f},\n    "args": {{\n      "External id": {number}, {args}\n    }}\n  }},\n'
        )
        if sort:
            phase, binding = ("s", "") if sort == 1 else ("f", ', "bp": "e"')
            event += f'  {{\n    "ph": "{phase}", "id": {number}, {place}, {time},\n'
            event += f'    "cat": "ac2g", "name": "ac2g"{binding}\n  }},\n'
        (others if sort else operators).append(event)
    return "".join(operators + others).encode()
