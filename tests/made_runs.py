"""Small PyTorch traces with known times, and summaries as older versions saved them."""

import gzip
import json
import random

from tracing import complete, save_json

import flatstat

STEPS = 24


def training(path, first_step=10, own=50, kernel=500, rank=0, extra=()):
    """Steps of one operator of 950 us and its kernel. Each spends `own` outside the operator."""
    noise, events, now = random.Random(path.name), list(extra), 0
    for index in range(STEPS):
        rest, gemm = (round(time * noise.uniform(0.99, 1.01)) for time in (own, kernel))
        launch = {"correlation": index + 1}
        events += [
            complete(f"ProfilerStep#{first_step + index}", now, 950 + rest, cat="user_annotation"),
            complete("aten::mm", now + 10, 930, cat="cpu_op"),
            complete("cudaLaunchKernel", now + 20, 10, cat="cuda_runtime", args=launch),
            complete("gemm", now + 40, gemm, 7, pid=0, cat="kernel", args=launch),
        ]
        now += 951 + rest
    path.parent.mkdir(parents=True, exist_ok=True)
    return save_json(path, events, schemaVersion=1, **({} if rank is None else {"distributedInfo": {"rank": rank}}))


def saved(path, *inputs, **keywords):
    flatstat.profile(*inputs, **keywords).write(path)
    return path


def rewritten(path, kinds=None, older=False):
    """Gives the rows of a summary other kinds, by their names. An older summary does not count its recordings."""
    magic, packed = path.read_bytes().split(b"\n", 1)
    *lines, arrays = gzip.decompress(packed).split(b"\n", 2)
    header, tables = map(json.loads, lines)
    if older:
        del header["recordings"]
    for key, *_ in tables[0]:
        if key[0] in (kinds or {}):
            key[-3] = kinds[key[0]]
            if "kind" in header["by"]:
                key[header["by"].index("kind")] = key[-3]
    content = b"\n".join([json.dumps(header).encode(), json.dumps(tables).encode(), arrays])
    path.write_bytes(magic + b"\n" + gzip.compress(content))
    return path


def named(result):
    return {row["name"]: row for row in result.rows}


def codes(result):
    return {notice.code for notice in result.notices}
