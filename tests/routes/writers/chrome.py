"""Chrome's JSON, as PyTorch writes it."""

from routes.writers.labels import labelled
from tracing import complete, save_json

CATEGORIES = {
    "range": "user_annotation",
    "host": "cpu_op",
    "api": "cuda_runtime",
    "kernel": "kernel",
    "copy": "gpu_memcpy",
}


def write(stem, spans):
    spans = labelled(spans, CATEGORIES, "{tid}", "7")
    events = []
    for span in spans.itertuples():
        arguments = {"correlation": span.correlation} if span.correlation else {}
        arguments |= {"grid": span.grid_size} if span.grid_size else {}
        arguments |= {key: int(text) for key, text in (("bytes", span.bytes), ("device", span.device)) if text}
        # PyTorch shows each device as a process, with a thread for each stream.
        place = {"pid": int(span.device or 500), "tid": int(span.thread)}
        times = span.start / 1000, span.duration / 1000
        events.append(complete(span.name, *times, cat=span.category, args=arguments, **place))
    (rank,) = spans["rank"].unique().tolist()
    return [save_json(stem.with_suffix(".json"), events, distributedInfo={"rank": rank})], spans
