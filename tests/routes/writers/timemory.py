"""timemory's JSON in its list layout: the host's totals by call path, without times, launches or arguments."""

import json


def write(stem, spans):
    spans = spans[spans["device"] == ""].drop(columns=["start", "launcher", "delay", "bytes", "grid_size"])
    spans = spans.assign(category="", kind=spans["kind"].replace("range", "host"), thread=spans["tid"].astype(str))
    is_joined = spans["rank"].nunique() > 1
    # Without MPI, each process calls itself rank 0, and the file's name tells which it is.
    ranks = [
        {"rank": rank if is_joined else 0, "graph": _graph(own, f"|{rank}" if is_joined else "")}
        for rank, own in spans.groupby("rank")
    ]
    path = stem.with_suffix(".json")
    path.write_text(json.dumps({"timemory": {"wall_clock": {"unit_repr": "nsec", "thread_count": 2, "ranks": ranks}}}))
    return [path], spans


def _graph(spans, rank_marker):
    """Each path comes right before those under it."""
    rows = []
    paths = spans.groupby(["tid", "path"])["duration"].agg(list)
    for (tid, path), values in sorted(paths.items(), key=lambda item: (item[0][0], item[0][1].split(";"))):
        *above, name = path.split(";")
        indent = "  " * (len(above) - 1) + "|_" if above else ""
        stats = {"sum": sum(values), "count": len(values), "min": min(values), "max": max(values)}
        stats["sqr"] = sum(value**2 for value in values)
        entry = {"laps": len(values), "repr_data": sum(values)}
        prefix = f"{rank_marker}|{tid}>>> {indent}{name}"
        rows.append({"prefix": prefix, "depth": len(above), "entry": entry, "stats": stats})
    return rows
