"""What the formats of flame graphs share: a call tree as stacks of frames, each with a weight."""

import functools
from typing import NamedTuple

from flatstat._model.errors import UsageError
from flatstat._model.names import NO_NAME, demangle, printable
from flatstat._model.profile import FlatProfile
from flatstat._model.tree import CallTree, call_trees
from flatstat._model.units import NANOSECONDS


class Stack(NamedTuple):
    frames: tuple[str, ...]  # from the top down, demangled and printable
    weight: float  # of the last frame alone; a time is in whole nanoseconds
    calls: int
    side: str


class Stacks(NamedTuple):
    """Those of one call tree."""

    title: str  # what the weights are
    unit: str  # `nanoseconds` for every time
    stacks: list[Stack]

    def sides(self) -> list[str]:
        """The host and the device, if it has both. Their times overlap, so a viewer should offer each alone."""
        return ["host", "device"] if {"host", "device"} <= {stack.side for stack in self.stacks} else []


def check(format: str, keys: tuple[str, ...], metric: str | None) -> None:
    if "path" not in keys:
        raise UsageError(f"the format {format} holds call paths, so the profile must be made with by='path'")
    if metric == "device-time":
        raise UsageError(f"--format {format} cannot add up --metric device-time; use --kind kernel,copy,comm instead")
    if metric == "value":
        raise UsageError(f"--format {format} holds call paths, which counters do not have; use --format csv")


def stacks_of(profile: FlatProfile, format: str) -> list[Stacks]:
    check(format, profile.keys, profile.metric)
    trees = [tree for tree in call_trees(profile) if _adds_up(tree, profile)]
    if profile.rows and not trees:
        raise UsageError(f"--format {format} weighs each path by self, which this input does not tell; use --by path")
    return [_of_tree(tree, profile, format) for tree in trees]


def _adds_up(tree: CallTree, profile: FlatProfile) -> bool:
    """A component of timemory that is a ratio or a level has no self, and a sum of its values means nothing."""
    rows = (node.row for node in tree.nodes() if node.row)
    return profile.metric not in ("duration", "self") or any(row["self"] is not None for row in rows)


def _of_tree(tree: CallTree, profile: FlatProfile, format: str) -> Stacks:
    frame = functools.cache(lambda name: printable(demangle(name)) or NO_NAME)
    frames, stacks, factor = {tree.root: tuple[str, ...]()}, [], NANOSECONDS.get(tree.unit)
    for parent in tree.root.walk():
        for node in parent.children:
            frames[node] = (*frames[parent], frame(node.name))
        if parent.row:
            if parent.own < 0:
                raise UsageError(
                    f"--format {format} cannot hold the negative sum of {frames[parent][-1]}; use --format csv"
                )
            weight = round(parent.own * factor) if factor else int(parent.own) if parent.own % 1 == 0 else parent.own
            stacks.append(Stack(frames[parent], weight, parent.row["count"] or 0, parent.side))
    title = tree.component or ("self" if profile.metric == "duration" else profile.metric)
    return Stacks(printable(title), "nanoseconds" if factor else printable(tree.unit), stacks)
