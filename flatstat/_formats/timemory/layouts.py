"""The rows of one timemory component, from its list layout or its tree layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

MAX_DEPTH = 4096
TREE_KEYS = ("graph", "mpi", "upc", "upcxx")

Json = dict[str, Any]

_MARKERS = re.compile(r"((?:\|[0-9:]+)*)>>> ")


class LayoutError(Exception):
    """The message completes a sentence that starts with the file's name."""


@dataclass(slots=True)
class Node:
    """All calls along one path."""

    path: tuple[str, ...]
    entry: Json
    stats: Json
    rank: int | None
    process: str
    threads: tuple[str, ...]  # empty where the file does not say
    flat: bool = False  # recorded without its place in the call tree
    children: list["Node"] = field(default_factory=list)


def nodes_of(component: Json) -> list[Node]:
    """Parents come before their children. A file with both layouts holds the same calls twice."""
    trees: list[list[Json]] = next((component[key] for key in TREE_KEYS if key in component), [])
    if "ranks" not in component or _tree_tells_more(component["ranks"], trees):
        return [node for rank, roots in enumerate(trees) for node in _tree(roots, rank if len(trees) > 1 else None)]
    return _listed(component, trees)


def _tree_tells_more(entries: list[Json], trees: list[list[Json]]) -> bool:
    """The list can have its ranks or threads collapsed, while the tree keeps ranks and names each node's threads."""
    rows = [entry["graph"][0] for entry in entries if entry["graph"]]
    filled = [roots for roots in trees if any(root.get("children") for root in roots)]
    # Without `stats`, the tree does not count the calls of merged threads.
    if not filled or not all("count" in row.get("stats", {}) for row in rows):
        return False
    return len(filled) > len(rows) or not any(_thread_markers(row["prefix"], len(rows) > 1) for row in rows)


def _thread_markers(prefix: str, has_rank: bool) -> list[str]:
    match = _MARKERS.match(prefix)
    markers = match[1].split("|")[1:] if match else []
    return markers[1:] if has_rank or len(markers) > 1 else markers


def _listed(component: Json, trees: list[list[Json]]) -> list[Node]:
    entries = component["ranks"]
    nodes: list[Node] = []
    # A lone marker is a rank or a thread, and only a match with every row's rank tells which.
    has_rank = (len(entries) > 1 or "mpi" in component) and all(
        re.match(rf"\|0*{int(entry['rank'])}[|:>]|\|\d+:", row["prefix"]) for entry in entries for row in entry["graph"]
    )
    for entry in entries:
        rank = int(entry.get("rank", 0))
        process = _process(trees[rank][0]["node"]) if 0 <= rank < len(trees) and trees[rank] else ""
        # Without MPI every process writes a file of its own and calls itself rank 0.
        nodes += _list(entry["graph"], rank if rank or len(entries) > 1 else None, process, has_rank)
    if len(nodes) > 1 and all(len(node.path) == 1 for node in nodes):
        for node in nodes:
            node.flat = True
    return nodes


def _list(rows: list[Json], rank: int | None, process: str, has_rank: bool) -> Iterator[Node]:
    stack: list[tuple[int, Node]] = []
    for row in rows:
        depth, prefix = int(row["depth"]), row["prefix"]
        if depth > MAX_DEPTH:
            raise LayoutError(f"has a call path deeper than {MAX_DEPTH:,}, which is the limit")
        while stack and stack[-1][0] >= depth:
            stack.pop()
        threads = tuple(marker.lstrip("0") or "0" for marker in _thread_markers(prefix, has_rank)[-1:])
        path = (*(stack[-1][1].path if stack else ()), _name(prefix, depth))
        node = Node(path, row["entry"], row.get("stats", {}), rank, process, threads)
        if stack:
            stack[-1][1].children.append(node)
        stack.append((depth, node))
        yield node


def _name(prefix: str, depth: int) -> str:
    """Each decoration is removed once, since a name may itself contain `>>>` and `|_`."""
    match = _MARKERS.match(prefix)
    return prefix[match.end() if match else 0 :].removeprefix("  " * (depth - 1) + "|_" if depth else "")


def _tree(roots: list[Json], rank: int | None) -> Iterator[Node]:
    pending: list[tuple[Json, Node | None, int]] = [(root, None, -1) for root in reversed(roots)]
    while pending:
        element, parent, parent_depth = pending.pop()
        if "node" not in element and "inclusive" in element:
            raise LayoutError("has the tree layout of a timemory pre-release (2020); record with timemory 3.2 or later")
        fields, children = element["node"], reversed(element.get("children", []))
        if fields.get("is_dummy") or fields.get("hash") == 0:  # the artificial root
            pending += [(child, parent, parent_depth) for child in children]
            continue
        depth, totals = int(fields["depth"]), fields["inclusive"]
        threads = tuple(str(thread) for thread in sorted(fields.get("tid", [])))
        node = Node((str(fields["prefix"]),), totals["entry"], totals.get("stats", {}), rank, _process(fields), threads)
        if parent and depth <= parent_depth:  # flat mode hangs every row under the first
            node.flat = parent.flat = True
        elif parent:
            node.path = parent.path + node.path
            parent.children.append(node)
        pending += [(child, node, depth) for child in children]
        yield node


def _process(fields: Json) -> str:
    return ",".join(str(pid) for pid in fields.get("pid", []))
