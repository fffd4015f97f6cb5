"""The rows of a profile by path, as the call trees that all reporters draw."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from flatstat._model.kinds import side_of
from flatstat._model.names import OTHER
from flatstat._model.paths import OVERLAYS, CallPath
from flatstat._model.profile import FlatProfile, Row

# These keys say where or when a call ran, so each of their values has a branch above the paths.
_PLACES = ("workload", "file", "rank", "process", "device", "thread", "track", "step", "time")
_INCLUSIVE = ("duration", "device-time")  # the metrics whose value for a call holds those of the calls inside it


@dataclass(eq=False, repr=False, slots=True)
class Node:
    """One path. It has no row if its own calls were not selected, or are divided among groups below it."""

    name: str
    parent: "Node | None" = None
    is_group: bool = False  # it stands for a value of another key, as `rank=3` does, and not for a call
    children: list["Node"] = field(default_factory=list)  # the heaviest first, unless --sort decides
    row: Row | None = None
    index: int | None = None  # of that row in the profile
    side: str = "host"
    own: float = 0  # what the row adds to the tree, which for times is `self`
    # What it and all below it add up to on each side. The two overlap in time, so each is a share of its own whole.
    host: float = 0
    device: float = 0

    def walk(self) -> Iterator["Node"]:
        """It and all below it, each before its children."""
        pending = [self]
        while pending:
            yield (node := pending.pop())
            pending += reversed(node.children)

    def lineage(self) -> list["Node"]:
        """The nodes from the top down to this one, without the root."""
        nodes, node = [], self
        while node.parent:
            nodes.append(node)
            node = node.parent
        return nodes[::-1]


class CallTree(NamedTuple):
    """The rows of one component and unit."""

    component: str
    unit: str
    root: Node  # it has no name and no row, and its children are the outermost calls

    def nodes(self) -> list[Node]:
        """All but the root, each before its children."""
        return list(self.root.walk())[1:]

    def share(self, node: Node) -> float:
        """The greater of the node's shares of the host and the device."""
        return max(node.host / (self.root.host or 1), node.device / (self.root.device or 1))

    def own_share(self, node: Node) -> float:
        whole = {"host": self.root.host, "device": self.root.device}.get(node.side)
        return node.own / whole if whole else 0


def call_trees(profile: FlatProfile) -> list[CallTree]:
    """A tree for each component and unit of a profile that has the key `path`."""
    others = [key for key in profile.keys if key not in ("path", "component")]
    places = [key for key in others if key.partition(":")[0] in _PLACES]
    trees: dict[tuple[str, str], CallTree] = {}
    known: dict[tuple[Node, str, bool], Node] = {}

    def below(parent: Node, name: str, is_group: bool = False) -> Node:
        if (node := known.get((parent, name, is_group))) is None:
            node = known[parent, name, is_group] = Node(name, parent, is_group)
            parent.children.append(node)
        return node

    callers: dict[tuple[Node, CallPath], Node] = {}  # spares siblings the walk down from the root
    rows_at: dict[Node, list[int]] = {}
    row_count = len(profile.rows)
    if profile.omitted:  # their time still counts in their ancestors
        rows, details = [*profile.rows, *profile.omitted_rows], [*profile.details, *profile.omitted_details]
        profile = replace(profile, rows=rows, details=details)
    for index, (row, detail) in enumerate(zip(profile.rows, profile.details, strict=True)):
        sort = row.get("component") or "", row["unit"] or ""
        node = (trees.get(sort) or trees.setdefault(sort, CallTree(*sort, Node("")))).root
        for key in places:
            node = below(node, _label(key, row[key]), True)
        if (above := callers.get((node, detail.path[:-1]))) is None:
            above = callers[node, detail.path[:-1]] = functools.reduce(below, detail.path[:-1], node)
        node = below(above, detail.path[-1])
        rows_at.setdefault(node, []).append(index)
    telling = [key for key in others if key not in (*places, "name")] or others
    arguments = [key for key in telling if "arg:" in key]
    for node, indices in rows_at.items():
        for index in indices:
            row, holder = profile.rows[index], node
            if len(indices) > 1 or any(row[key] for key in arguments):
                holder = below(node, ", ".join(_label(key, row[key]) for key in telling), True)
            _attach(holder, profile, index)
            node.side = holder.side
    for tree in trees.values():
        _weigh(tree, profile)
        _order(tree, profile)
        if profile.omitted:
            _prune_omitted(tree, row_count)
    return [trees[sort] for sort in sorted(trees) if trees[sort].root.children]


def _prune_omitted(tree: CallTree, row_count: int) -> None:
    """Removes the rows from index `row_count` on, and the nodes that lead to no other row. The weights stay."""
    for node in reversed(list(tree.root.walk())):
        node.children = [child for child in node.children if child.row or child.children]
        if node.index is not None and node.index >= row_count:
            node.row = node.index = None


def _label(key: str, value: Any) -> str:
    return f"{key.removeprefix('arg:')}={value}"


def _attach(node: Node, profile: FlatProfile, index: int) -> None:
    sides = set(map(side_of, profile.details[index].kinds))
    node.row, node.index, node.side = profile.rows[index], index, sides.pop() if len(sides) == 1 else "host"
    if node.name == OTHER and not node.children and node.row["self"] is not None:
        node.row = node.row | {"total": node.row["self"]}  # folded calls lie inside each other, and must count once


def _weigh(tree: CallTree, profile: FlatProfile) -> None:
    """Overlays weigh nothing on either side, unless there is nothing else."""
    nodes = list(tree.root.walk())
    has_work = any(node.row and node.side != "overlay" for node in nodes)
    for node in reversed(nodes):
        node.host = sum(child.host for child in node.children)
        node.device = sum(child.device for child in node.children)
        if not node.row:
            continue
        total, own = node.row["total"] or 0, node.row["self"]
        is_inclusive = profile.metric in _INCLUSIVE and node.side != "device"
        node.own = own if own is not None else max(total - node.host, 0) if is_inclusive else total
        if node.side == "device":
            node.device += abs(node.own)
        elif node.side == "host" or not has_work:  # where options left out some children, the total is greater
            node.host = max(node.host + abs(node.own), total if is_inclusive else 0)


def _order(tree: CallTree, profile: FlatProfile) -> None:
    """Children are already in the order of their first rows, which is kept for ties and for groups."""

    def place(node: Node) -> tuple[bool, float]:
        if profile.sort == "total":
            return node.name == OVERLAYS, -node.host - node.device
        return node.name == OVERLAYS, len(profile.rows) if node.index is None else node.index

    for node in tree.root.walk():
        node.children.sort(key=place)
