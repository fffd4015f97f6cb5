"""The keys that may be a cause, and their labels as the search takes them."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from flatstat._analyses import arguments
from flatstat._model.arrays import Array, Floats, Ints
from flatstat._model.kinds import DEVICE_KINDS

# Of keys that say the same, the first of these leads, and then the one with the fewest labels.
_PREFERRED = (
    *("rank", "device", "arg:bytes", "arg:input_shapes", "launcher-arg:input_shapes", "arg:grid_size"),
    *("launcher", "parent", "thread"),
)
_STAND_IN = re.compile(
    r"process|file|(launcher-)?arg:(grid|device|name|[pt]id|global[PT]id|(grid|block)[XYZ]|(grid|workgroup)_size_[xyz])"
)

# Both patterns see a key in lower case, with its words joined by `_`.
# What a tracer has measured along with the duration, or worked out from it, is an effect and would explain it best.
_EFFECT = re.compile(
    r"(.*_)?(dur|duration|elapsed|latency|bandwidth|throughput|timestamp|ts|time|cycles|ns|us|ms|gb_s|[gt]?flops_s)(_.*)?"
    r"|(gpu_|cpu_)?(start|begin|end|stop|queued|submitted|completed?)|(wall|cpu|thread_cpu|user|system)_(clock|util)"
    r"|callchain_id"  # Nsight records a call's stack only if the call was slow
)
# A tracer's own numbers for its records.
_RECORD_ID = re.compile(
    r"id|index|guid|ev_idx|seq|sequence_number|collective_number|correlation|.*_correlation_id"
    r"|(corr|correlation|connection|external|dispatch|event|record_function|(parent_)?stack|python(_parent)?"
    r"|global_task|op|name|demangled_name|grid|fwd_thread)_id"
)
_NUMBER = re.compile(r"-?\d{1,30}(\.\d*)?([eE][-+]?\d{1,2})?")
_SIZES = re.compile(r'[][()",; ]*\d[][()",; \d]{0,500}')


def general_keys(kinds: Collection[str]) -> list[str]:
    """The keys that calls of these kinds have in any input."""
    is_work = not DEVICE_KINDS.isdisjoint(kinds)
    of_launches = ["device"] * is_work + ["launcher"] * (is_work or "api" in kinds)
    return ["rank", "thread", "process", "file", "parent", "step", *of_launches]


def argument_keys(family: str, recorded: Collection[str]) -> list[str]:
    """Those of the recorded arguments that may be a cause, under `arg` or `launcher-arg`, the preferred ones first."""
    # PyTorch's grid counts blocks, so the grid's size varies with either.
    keys = set(arguments.spelled([*recorded, *["grid_size"] * ("block" in recorded)]))
    repeats = {key.rpartition(".")[0] for key in keys}  # a dictionary is tried by its members
    repeats |= {
        key for key in keys if _words(key) != key and _words(key) in keys
    }  # a column, and flatstat's name for it
    kept = (f"{family}:{key}" for key in keys - repeats if _may_cause(key))
    return sorted(kept, key=lambda key: (key not in _PREFERRED, key))


def _words(key: str) -> str:
    return "_".join(re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", key).lower()))


def _may_cause(key: str) -> bool:
    words = _words(key.rpartition(".")[2])
    return words == "time_step" or not (_EFFECT.fullmatch(words) or _RECORD_ID.fullmatch(words))


def is_stand_in(key: str) -> bool:
    """Whether it mostly repeats another key. It is then named only where it says something that no other does."""
    return bool(_STAND_IN.fullmatch(key))


def preference(key: str, labels: int) -> tuple[object, ...]:
    return is_stand_in(key), _PREFERRED.index(key) if key in _PREFERRED else len(_PREFERRED), labels, key


def coded(labels: Array) -> tuple[Ints, list[str]]:
    """A code from 0 for each call, and the label of each code."""
    listed = labels.tolist()
    codes = {label: code for code, label in enumerate(dict.fromkeys(listed))}
    return np.fromiter(map(codes.__getitem__, listed), np.int64, len(listed)), list(codes)


def numbers_of(labels: Sequence[str]) -> Floats | None:
    """The number of each label, unless one has none. A grid or a list of shapes stands for its count of elements."""
    numbers = []
    for label in labels:
        if not label or _NUMBER.fullmatch(label):
            numbers.append(float(label) if label else -math.inf)
        elif _SIZES.fullmatch(label):
            shapes = re.findall(r"\d[\d, ]*", label)
            numbers.append(min(sum(math.prod(map(float, re.findall(r"\d+", shape))) for shape in shapes), 1e300))
        else:
            return None
    return np.array(numbers)
