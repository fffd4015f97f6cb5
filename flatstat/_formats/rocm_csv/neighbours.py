"""What the names and the neighbours of ROCm's CSV files tell."""

import os
import re

from flatstat._formats.csv import table
from flatstat._formats.format import File
from flatstat._formats.rocpd.passes import WORKLOAD_FILES
from flatstat._io.source import Source
from flatstat._model.workloads import Workload

_API = ("hip_api_trace", "hsa_api_trace", "rccl_api_trace", "rocdecode_api_trace", "rocjpeg_api_trace")
HOST_TRACES = (*_API, "marker_api_trace")
ALL_HOST_CALLS = "regions_trace"  # what the conversion from rocpd writes in their place

_NAME = re.compile(
    r"(?:(.*?)_)??((?:kernel|memory_copy|memory_allocation|scratch_memory|regions|graph_launch|hip_event|[a-z]+_api)_trace"
    r"|counter_collection)"
    r"(\..*)?",
    re.IGNORECASE,
)


def prefix_and_content(path: str) -> tuple[str, str] | None:
    """`("1234", "kernel_trace")` for rocprofv3's `1234_kernel_trace.csv`."""
    match = _NAME.fullmatch(os.path.basename(path))
    return (match[1] or "", match[2].lower()) if match else None


def host_siblings(path: str) -> list[str]:
    """The other files that hold the API calls and ranges of the same process."""
    named = prefix_and_content(path)
    if not named or (own := named[1]) == ALL_HOST_CALLS:
        return []
    others = _beside(path, *(content for content in HOST_TRACES if content != own))
    return others if others or own in HOST_TRACES else _beside(path, ALL_HOST_CALLS)


def list_companions(file: File) -> list[str]:
    return [*host_siblings(file.path), *_beside(file.path, "agent_info")]


def _beside(path: str, *contents: str) -> list[str]:
    """Those files of the same prefix and these contents that exist."""
    folder, name = os.path.split(path)
    if not (match := _NAME.fullmatch(name)):
        return []
    stems = (os.path.join(folder, name[: match.start(2)] + content) for content in contents)
    endings = (match[3] or "", ".csv", ".csv.gz", ".csv.zst")  # only the large ones may have been compressed
    found = (next(filter(os.path.isfile, (stem + ending for ending in endings)), None) for stem in stems)
    return list(filter(None, found))


def converted_guids(path: str) -> set[str]:
    """All recordings of a conversion from rocpd. Each has rows in `agent_info`, though it may have no kernels."""
    if not (agents := next(iter(_beside(path, "agent_info")), None)):
        return set()
    with Source(agents).open() as stream:
        text = table.text_of(stream)
        header = table.find_header(text, lambda columns: {"guid", "node_id"} <= columns)
        chunks = table.chunks(text, header, ("guid", "node_id"), agents, lambda _: None) if header else ()
        return {guid.strip() for chunk in chunks for guid in chunk["guid"]}


def workload_of(path: str) -> Workload | None:
    """For a file in a workload folder of rocprofiler-compute, which is `NAME/MODEL`."""
    folder = os.path.dirname(os.path.abspath(path))
    if path == "-" or not any(os.path.isfile(os.path.join(folder, name)) for name in WORKLOAD_FILES):
        return None
    sysinfo, (parent, model) = os.path.join(folder, "sysinfo.csv"), os.path.split(folder)
    match = re.search(rb"\bgfx[0-9a-f]+\b", Source(sysinfo).head) if os.path.isfile(sysinfo) else None
    name = os.path.basename(parent)
    return Workload(f"{name}/{model}", name, model, match[0].decode() if match else "")
