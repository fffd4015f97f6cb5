"""Folded stacks, which flamegraph.pl, inferno and speedscope read: a line of `outer;inner weight` for each path."""

import functools
import re

import numpy as np

from flatstat._model.errors import UsageError
from flatstat._model.profile import FlatProfile
from flatstat._reporters.export.stacks import stacks_of

# Readers take a number at the end of the last frame for the weight in another profile, and a leading # for a comment.
_BEFORE_NUMBER = re.compile(r" (?=[\d.]+ *$)")
_SYNTAX = re.compile(r";|^#")


def render(profile: FlatProfile) -> str:
    trees, frame = stacks_of(profile, "folded"), functools.cache(_frame)
    if len(trees) > 1:
        titles = ", ".join(tree.title for tree in trees)
        raise UsageError(f"--format folded holds one quantity, and the input has {titles}; use pprof or speedscope")
    return "".join(
        f"{';'.join(map(frame, frames))} {weight if isinstance(weight, int) else np.format_float_positional(weight)}\n"
        for tree in trees
        for frames, weight, _, _ in tree.stacks
        if weight
    )


def _frame(name: str) -> str:
    return _BEFORE_NUMBER.sub("_", _SYNTAX.sub(lambda match: f"\\x{ord(match[0]):x}", name))
