"""Hatchet's GraphFrames, and the literal form that `GraphFrame.from_literal` reads.

A profile by path gives its call tree. In any other, each row is a childless root.
"""

from typing import Any

from flatstat._io.extras import require
from flatstat._model.names import NO_NAME
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.tree import Node, call_trees
from flatstat._reporters.export import json, vendor

_ADDITIVE_COLUMNS = ("count", "total", "self", "outer_total", "percent")
_DEVICE = "device time (inc)"


def render(profile: FlatProfile) -> str:
    return json.array(_literal(profile)) + "\n"


def to_graphframe(profile: FlatProfile) -> Any:
    hatchet = require("hatchet", "hatchet", "a GraphFrame")
    from flatstat._reporters.export.graphframe import ProfileGraphFrame

    metrics = [column for column in profile.columns if column not in profile.keys and column != "unit"]
    if profile.rows:
        read = hatchet.GraphFrame.from_literal(_literal(profile))
        graph, frame = read.graph, read.dataframe
    else:  # from_literal fails on an empty list
        import pandas as pd

        columns = dict.fromkeys(["name", "time", "time (inc)", *profile.columns])
        graph, frame = hatchet.graph.Graph([]), pd.DataFrame(columns=list(columns), index=pd.Index([], name="node"))
    # from_literal takes every column for a metric, and hatchet's arithmetic fails on text.
    frame = frame.astype({column: float for column in ["time", "time (inc)", *metrics] if frame[column].isna().all()})
    # hatchet sums its metrics where it merges nodes. The other columns stay in the frame, and `tree` can draw them.
    numbers = [column for column in _ADDITIVE_COLUMNS if frame[column].dtype.kind in "iuf"]
    return ProfileGraphFrame(graph, frame, ["time", *numbers], ["time (inc)", *{_DEVICE} & {*frame.columns}])


def _literal(profile: FlatProfile) -> list[dict[str, Any]]:
    if "path" in profile.keys:
        return _branches(profile)
    return [
        {"frame": {"name": name or NO_NAME, "type": "function"}, "metrics": _metrics(row, profile.columns)}
        for name, row in zip(vendor.names(profile), profile.rows, strict=True)
    ]


def _branches(profile: FlatProfile) -> list[dict[str, Any]]:
    trees, roots = call_trees(profile), list[dict[str, Any]]()
    for tree in trees:
        tree.root.name, tree.root.is_group = tree.component or tree.unit, True
        literals: dict[Node | None, dict[str, Any]] = {}
        for node in tree.root.walk() if len(trees) > 1 else tree.nodes():
            row = node.row or dict.fromkeys(profile.columns) | {"unit": tree.unit}
            inclusive = row["total"] if node.row else node.host or node.device
            metrics = _metrics(row, profile.columns) | {"time": node.own, "time (inc)": inclusive, _DEVICE: node.device}
            frame = {"name": node.name or NO_NAME, "type": "group" if node.is_group else "function"}
            literals[node] = {"frame": frame, "metrics": metrics, "children": []}
            (literals[node.parent]["children"] if node.parent in literals else roots).append(literals[node])
    return roots


def _metrics(row: Row, columns: tuple[str, ...]) -> dict[str, Any]:
    own = row["total"] if row["self"] is None else row["self"]
    return {"time": own, "time (inc)": row["total"], **{column: row[column] for column in columns if column != "name"}}
