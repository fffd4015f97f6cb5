"""Writes small traces as PyTorch's profiler does. Times are microseconds."""

import json

ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL"


def host(name, start, duration, tid=1, category="cpu_op", **args):
    return {"ph": "X", "cat": category, "name": name, "pid": 9, "tid": tid, "ts": start, "dur": duration, "args": args}


def step(number, start, duration):
    return host(f"ProfilerStep#{number}", start, duration, category="user_annotation")


def launch(start, correlation, duration=1, tid=1):
    return host("cudaLaunchKernel", start, duration, tid, "cuda_runtime", correlation=correlation)


def work(name, start, duration, correlation, stream=7, device=0, **args):
    category = "gpu_memcpy" if name.startswith("Memcpy") else "kernel"
    args |= {"correlation": correlation, "device": device, "stream": stream}
    return host(name, start, duration, stream, category, **args) | {"pid": device}


def save(path, events, rank=None):
    about = {} if rank is None else {"distributedInfo": {"rank": rank}}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"schemaVersion": 1, **about, "traceEvents": events}))
    return path


def codes(result):
    return {notice.code: notice.count for notice in result.notices}
