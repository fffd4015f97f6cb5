"""The JSON of speedscope: https://www.speedscope.app/file-format-schema.json."""

import json
from typing import Any

from flatstat._model.names import printable
from flatstat._model.profile import FlatProfile
from flatstat._reporters.export.stacks import Stacks, stacks_of

_UNITS = ("nanoseconds", "bytes")  # those that it knows; any other goes into the name of a profile


def render(profile: FlatProfile) -> str:
    frames: dict[str, int] = {}
    trees = stacks_of(profile, "speedscope") or [Stacks("self", "nanoseconds", [])]
    profiles = [_profile(tree, side, frames) for tree in trees for side in (None, *tree.sides())]
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "flatstat",
        "name": printable(profile.title),
        "shared": {"frames": [{"name": name} for name in frames]},
        "profiles": profiles,
    }
    return json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n"


def _profile(tree: Stacks, side: str | None, frames: dict[str, int]) -> dict[str, Any]:
    stacks = [stack for stack in tree.stacks if stack.weight and side in (None, stack.side)]
    remarks = (side, "" if tree.unit in ("", *_UNITS) else f"in {tree.unit}")
    return {
        "type": "sampled",
        "name": ", ".join(filter(None, (tree.title, *remarks))),
        "unit": tree.unit if tree.unit in _UNITS else "none",
        "startValue": 0,
        "endValue": sum(stack.weight for stack in stacks),
        "samples": [[frames.setdefault(name, len(frames)) for name in stack.frames] for stack in stacks],
        "weights": [stack.weight for stack in stacks],
    }
