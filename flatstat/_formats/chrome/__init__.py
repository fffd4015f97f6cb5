"""Chrome trace JSON, as PyTorch, rocprof, Ascend, JAX, clang, Bazel and viztracer write it."""

from flatstat._formats import producers
from flatstat._formats.chrome.events import read
from flatstat._formats.chrome.files import identify, process_ids, recognise
from flatstat._formats.format import Format

FORMAT = Format(
    "Chrome JSON",
    read,
    recognise,
    detail=30,
    producers=producers.ALL,
    identify=identify,
    has_decimal_times=True,
    process_ids=process_ids,
    names=r"\.trace\.json",
    is_perfetto_input=True,
    releases_gil=True,
)
