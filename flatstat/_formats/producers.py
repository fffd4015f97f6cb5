"""What each producer's spans mean. Perfetto's and Chrome's formats are written by many, so they are kept here."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from flatstat._model.kinds import Category, Kind

Exceptions = tuple[tuple[str, Kind], ...]  # patterns for the names of calls that are not of their category's kind


@dataclass(eq=False, repr=False)
class Producer:
    """All texts are regular expressions that must match the whole of their subject."""

    categories: Mapping[Kind, str] = field(default_factory=dict)  # for each kind, its categories in lower case
    exceptions: Mapping[str, Exceptions] = field(default_factory=dict)  # by category
    # For spans without a category: the name of their process, that of their thread, their kind and its exceptions.
    tracks: tuple[tuple[str, str, Kind, Exceptions], ...] = ()
    frames: tuple[str, ...] = ()  # the categories of Python's frames
    sampled: tuple[str, ...] = ()  # the categories of stack samples


ROCM_KERNELS = ("device_hip", "kernel_dispatch", "rocm_hip_stream", "rocm_kernel_dispatch")
ROCM_COPIES = ("device_hsa", "memory_copy", "rocm_memory_copy")
# On a queue's or a stream's track, copies, barriers and the runtime's own work lie among the kernels.
_ON_ROCM_QUEUES: Exceptions = (
    (r"Copy(Host|Device)To(Host|Device)\w*|MEMORY_COPY_\w+|FillBuffer", "copy"),
    (r"SCRATCH_MEMORY_\w+|Marker|Barrier", "overlay"),
)
ROCM = Producer(
    categories={
        "kernel": "|".join(ROCM_KERNELS),
        "copy": "|".join(ROCM_COPIES),
        "api": r"rocm_(hip|hsa)|(rocm_)?rccl|(rocm_)?(hip|hsa|rccl)_(\w+_)?api(_ext)?",
        "range": r"user|rocm_roctx|(rocm_)?marker_(\w+_)?api|roctx",
    },
    exceptions={"device_hip": _ON_ROCM_QUEUES, "rocm_hip_stream": _ON_ROCM_QUEUES},
    tracks=(
        (r"GPU ?\d+", ".*", "kernel", _ON_ROCM_QUEUES),
        ("COPY", ".*", "copy", ()),
        ("CPU (HIP|HSA) API", ".*", "api", ()),
        ("Markers and Ranges", ".*", "range", ()),
    ),
    frames=("python",),
    sampled=("timer_sampling", "overflow_sampling"),
)
# PyTorch's profiler is Kineto. It mirrors each range onto the GPU, and draws there each wait of the host as well.
PYTORCH = Producer(
    categories={
        "kernel": "kernel|mtia_ccp_events",
        "copy": "(gpu_)?mem(cpy|set)",
        "api": "((cuda|xpu|mtia|privateuse1)_)?(runtime|driver)",
        "range": "user_annotation|nvtx",
        "overlay": "gpu_user_annotation|(cuda|xpu)_sync|cuda_event|cuda_profiler_range|xpu_scope_profiler|overhead",
    },
    exceptions={
        "Trace": ((r".* \(\d+\)", "overlay"),),  # the profiler's span over the whole recording
        "mtia_ccp_events": (("dma_request", "copy"), (r"event_(record|wait)\w*", "overlay")),
    },
    frames=("python_function",),
)
# A stream also holds waits, markers and the steps of collectives. Those go by the name of their type of task.
_ON_ASCEND_STREAMS: Exceptions = (
    ("MEM(CPY|SET)_ASYNC", "copy"),
    (r"(EVENT|NOTIFY|PROFILING|PROFILER|MODEL|STREAM|LABEL|CAPTURE)_[A-Z_]+|(MEM_)?(WAIT|WRITE)_VALUE", "overlay"),
    (r"Notify[ _](Wait|Record)|Write Value|[SR]DMA|hcom_\w+", "overlay"),
)
ASCEND = Producer(
    categories={"range": "mstx"},
    tracks=(
        ("Ascend Hardware", ".*", "kernel", _ON_ASCEND_STREAMS),
        ("HCCL|Communication", r"Plane \d+", "overlay", ()),
        ("HCCL|Communication", ".*", "comm", ()),
        ("Overlap Analysis|Step Trace.*", ".*", "overlay", ()),
        ("CANN", ".*", "api", ()),
    ),
)
# JAX and TensorFlow record a GPU's streams or a TPU's operations, and derive the device's other lines from those.
XLA = Producer(
    tracks=(
        (r".*/device:GPU:\d+.*", "Stream #.*", "kernel", ((r"Mem(cpy|set)\w*", "copy"),)),
        (r".*/device:TPU:\d+.*", "XLA Ops", "kernel", ((r"%?(while|conditional|call)(\.\d+)*( .*)?", "overlay"),)),
        (r".*/device:[GT]PU:\d+.*", ".*", "overlay", ()),
    )
)
ALL = (ROCM, PYTORCH, ASCEND, XLA)

_NUMBERED_COLLECTIVE = re.compile(r"(hcom_[A-Za-z]+_)_\d+_\d+_\d+")


@functools.lru_cache(maxsize=4096)
def category_of(producers: tuple[Producer, ...], text: str) -> Category:
    """What a category means. Whatever no producer knows is host time."""
    patterns = (entry for producer in producers for entry in producer.categories.items())
    return Category(
        text,
        next((kind for kind, pattern in patterns if re.fullmatch(pattern, text.lower())), "host"),
        sampled=any(text in producer.sampled for producer in producers),
        is_frame=any(text in producer.frames for producer in producers),
        exceptions=next((producer.exceptions[text] for producer in producers if text in producer.exceptions), ()),
    )


def category_on(process: str, thread: str) -> Category:
    """What the spans on a track mean if they have no category."""
    found = (category for pattern, category in _threads_of(process) if re.fullmatch(pattern, thread, re.DOTALL))
    return next(found, Category("", "host"))


@functools.lru_cache(maxsize=1024)
def _threads_of(process: str) -> list[tuple[str, Category]]:
    tracks = (track for producer in ALL for track in producer.tracks if re.fullmatch(track[0], process))
    return [(thread, Category("", kind, exceptions=exceptions)) for _, thread, kind, exceptions in tracks]


def without_call_number(name: str) -> str:
    """Ascend's traces give each collective a name of its own, where its databases have `hcom_allReduce_` for all."""
    numbered = name.startswith("hcom_") and _NUMBERED_COLLECTIVE.fullmatch(name)
    return numbered[1] if numbered else name
