"""A small trace whose call tree is known, with names that are hard to keep whole."""

from tracing import complete, save_json

ODD = ["a;b", "two\nlines", "step 12", "# <b>x</b>"]
SELF = {  # in microseconds
    ("main",): 500,
    ("main", "op"): 260,
    ("main", "op", "cudaLaunchKernel"): 40,
    ("main", "op", "cudaLaunchKernel", "gemm"): 1000,
    ("main", "a"): 70,
    ("main", "a", "b"): 30,
    **{("main", name): 10 * number for number, name in enumerate(ODD, 1)},
}


def tree_trace(path, *more):
    events = [complete("main", 0, 1000, cat="user_annotation"), complete("a", 500, 100), complete("b", 510, 30)]
    for number, (length, work) in enumerate([(100, 300), (200, 700)], 1):
        start, ids = 150 * number, {"correlation": number}
        events += [
            complete("op", start, length, cat="cpu_op"),
            complete("cudaLaunchKernel", start + 5, 20, cat="cuda_runtime", args=ids),
            complete("gemm", 1000 * number, work, tid=7, cat="kernel", args={**ids, "size": number}),
        ]
    events += [complete(name, 600 + 50 * number, 10 * number) for number, name in enumerate(ODD, 1)]
    return save_json(path, [*events, *more])
