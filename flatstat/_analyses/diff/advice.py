"""The commands to offer where a gate on sums is refused, since one run adds up more recordings than another."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from flatstat._analyses.commands import find_glob, list_option_words
from flatstat._analyses.options import Inputs
from flatstat._model.profile import FlatProfile
from flatstat._model.shell import join_words, quote_word

Side = Sequence[tuple[Inputs, FlatProfile]]  # each run as it was given, and as it was read


def format_advice(base: Side, new: Side, keywords: Mapping[str, Any]) -> str:
    """Each remedy is a command if the runs are paths that tell it, and else a description."""
    recording_count = min(run.origin.recordings for _, run in (*base, *new) if run.rows)
    split = [[_split_run(given, run, recording_count) for given, run in side] for side in (base, new)]
    pooled = [[_quote_run(given) for given, _ in side] for side in (base, new)]
    options = join_words(list_option_words(keywords))
    split_command = _format_diff(split, options) or "give each run to --base or --new"
    pooled_command = _format_diff(pooled, f"{options} --pool", len(base) == len(new) == 1) or "add --pool"
    return f"For repeated runs: {split_command}. To pool on purpose: {pooled_command}"


def _format_diff(sides: list[list[str]], options: str, is_positional: bool = False) -> str:
    if not all(map(all, sides)):
        return ""
    base, new = map(" ".join, sides)
    return f"`flatstat diff {f'{base} {new}' if is_positional else f'--base {base} --new {new}'} {options}`"


def _quote_run(given: Inputs) -> str:
    return quote_word(os.fspath(given)) if isinstance(given, str | os.PathLike) and given != "-" else ""


def _split_run(given: Inputs, run: FlatProfile, recording_count: int) -> str:
    """The runs that one input seems to hold, each of `recording_count` recordings: its files, or its directories."""
    if run.origin.recordings <= recording_count:
        return _quote_run(given)
    directories = list(dict.fromkeys(os.path.dirname(file) + os.sep for file in run.origin.files))
    for paths in run.origin.files, directories:
        if len(paths) * recording_count == run.origin.recordings and os.sep not in paths:
            ends = find_glob(paths)
            return "*".join(end and quote_word(end) for end in ends) if ends else join_words(paths)
    return ""
