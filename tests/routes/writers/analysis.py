"""An analysis database of rocprofiler-compute. It has only the kernels, and each rank is a workload."""

import json

import profiler_databases
from routes.writers.labels import labelled, numbered

# Rank N is the workload with the id N + 1, on the Nth of these GPUs.
ARCHITECTURES = {"gfx942": "MI300X", "gfx90a": "MI200", "gfx908": "MI100"}


def write(stem, spans):
    spans = labelled(spans[spans["kind"] == "kernel"], {"kernel": "kernel_dispatch"}, "", "GPU {device}")
    spans = spans.assign(path=spans["name"], launcher="", delay=None, grid_size="")
    gpus = list(ARCHITECTURES.items())
    kernels = numbered((span.rank + 1, span.name) for span in spans.itertuples())
    tables = {
        "compute_metadata(id INTEGER PRIMARY KEY, compute_version, schema_version)": [(1, "3.4.0", "1.2.0")],
        "compute_workload(workload_id INTEGER PRIMARY KEY, name, sub_name, sys_info_extdata)": [
            (rank + 1, "app", gpus[rank][1], json.dumps({"gpu_arch": gpus[rank][0]}))
            for rank in spans["rank"].unique().tolist()
        ],
        "compute_kernel(kernel_uuid INTEGER PRIMARY KEY, workload_id, kernel_name)": [
            (number, *kernel) for kernel, number in kernels.items()
        ],
        "compute_dispatch(dispatch_uuid, dispatch_id, kernel_uuid, gpu_id, start_timestamp, end_timestamp)": [
            (at, at, kernels[span.rank + 1, span.name], int(span.device), span.start, span.start + span.duration)
            for at, span in enumerate(spans.itertuples())
        ],
    }
    return [profiler_databases.write(stem.with_suffix(".db"), tables)], spans
