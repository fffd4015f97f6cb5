"""What a profile must be, worked out with pandas from the manual's words. It shares no code with flatstat."""

import re

import numpy as np
import pandas as pd
from routes.recording import DEVICE_KINDS

# Each key of `by`, and the column of the spans that answers it. A key is tried on every format that has the column.
KEYS = {
    "name": "name",
    "category": "category",
    "kind": "kind",
    "rank": "rank",
    "thread": "thread",
    "device": "device",
    "parent": "parent",
    "launcher": "launcher",
    "path": "path",
    "arg:bytes": "bytes",
    "arg:grid_size": "grid_size",
    "time:25us": "start",
}
METRICS = {"duration": "duration", "self": "self", "launch-delay": "delay", "arg:bytes": "bytes"}
NAME_COLUMNS = ("name", "parent", "launcher", "path")


def profile(spans, options):
    """The rows, by the tuple of their keys."""
    return rows(chosen(spans, options), options, spans["rank"].unique())


def shown(name, options):
    for pattern, text in options.get("rename", {}).items():
        name = re.sub(pattern, text, name)
    return re.sub(r"^void |[<(].*", "", name) if options.get("names") else name


def chosen(recorded, options):
    """The calls that the options keep, under their new names. `outer` is 0 for a call inside one that is like it."""
    new = {name: shown(name, options) for name in recorded["name"].unique()} | {"": ""}
    spans = recorded.copy()
    for column in spans.columns.intersection(NAME_COLUMNS):
        spans[column] = [";".join(new[name] for name in text.split(";")) for text in spans[column]]
    like = {name: (new[name], category) for name, category in zip(recorded["name"], spans["category"], strict=True)}
    paths = [path.split(";") for path in recorded["path"]]
    spans["outer"] = spans["duration"] * [like[path[-1]] not in map(like.get, path[:-1]) for path in paths]

    keep = pd.Series(True, spans.index)
    if "start" in spans:
        spans["start"] -= spans.groupby("rank")["start"].transform("min")
        spans["end"] = spans["start"] + spans["duration"]
    if "start" in options:
        keep &= spans["start"] >= _edge(spans, recorded["name"], options["start"], "start", "min")
    if "end" in options:
        keep &= spans["end"] <= _edge(spans, recorded["name"], options["end"], "end", "max")
    if "skip_first" in options:
        keep &= spans.groupby(["rank", "name", "category"])["start"].rank() > options["skip_first"]
    if "within" in options:
        opens = {name for name in like if any(re.search(options["within"], each) for each in (name, new[name]))}
        keep &= np.array([not opens.isdisjoint(path[:-1]) for path in paths])  # No call is within itself.
    if "include" in options:
        keep &= spans["name"].str.contains("|".join(options["include"]))
    if "exclude" in options:
        keep &= ~spans["name"].str.contains("|".join(options["exclude"]))
    if "kind" in options:
        keep &= spans["kind"].isin(options["kind"])
    if "category" in options:
        keep &= spans["category"].str.lower().isin([word.lower() for word in options["category"]])
    return spans[keep]


def _edge(spans, recorded_names, when, column, extreme):
    """Where `start` or `end` falls on the rank of each span."""
    if when.endswith("us"):
        return 1000 * int(when[:-2])
    if when.endswith("%"):
        return (spans.groupby("rank")["end"].transform("max") * int(when[:-1]) / 100).round()
    return (
        spans[column]
        .where((recorded_names == when) | (spans["name"] == when))
        .groupby(spans["rank"])
        .transform(extreme)
    )


def rows(calls, options, ranks):
    metric = options.get("metric", "duration")
    calls = calls.assign(value=pd.to_numeric(calls[METRICS[metric]], errors="coerce")).dropna(subset="value")
    calls["on_device"] = calls["kind"].isin(DEVICE_KINDS)
    calls["share"] = calls["self" if metric == "duration" else "value"]
    sides = calls.groupby("on_device")["share"].sum()
    found = {}
    for key, own in calls.groupby([_key(calls, key) for key in options["by"]]):
        values, side = own["value"].to_numpy(), own["on_device"].unique()
        found[key] = row = {"count": len(values), "total": values.sum(), "min": values.min(), "max": values.max()}
        row["mean"], row["std"] = values.mean(), values.std(ddof=1) if len(values) > 1 else None
        row["self"] = own["self"].sum() if metric in ("duration", "self") else None
        row["outer_total"] = own["outer"].sum() if metric == "duration" else None
        row["percent"] = 100 * own["share"].sum() / sides[side[0]] if len(side) == 1 else None
        points = options.get("percentiles", [1, 16, 50, 84, 99])
        row.update(zip([f"p{point}" for point in points], np.percentile(values, points), strict=True))
        if options.get("imbalance"):
            totals = np.array([values[own["rank"].to_numpy() == rank].sum() for rank in ranks])
            row |= {"ranks": own["rank"].nunique(), "rank_min": totals.min(), "rank_median": np.median(totals)}
            row |= {"rank_max": totals.max(), "imbalance": totals.max() / totals.mean()}
            row["worst_rank"] = ranks[totals.argmax()]
    return found


def _key(calls, key):
    if key.startswith("time:"):
        step = 1000 * int(key.removeprefix("time:").removesuffix("us"))
        return calls["start"] // step * step
    return calls[KEYS[key]]
