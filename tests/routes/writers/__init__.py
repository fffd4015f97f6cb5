"""Writes the recording in every format.

A writer takes a path without an extension and the spans of one rank, or of several if its format can join them. It
returns the files that it wrote and the spans as those files hold them: with the format's `category` and `thread`,
without the rows that it has no place for, and without the columns that flatstat must refuse to answer for.
"""

import functools
from typing import NamedTuple

import pandas as pd
from routes.writers import analysis, ascend, chrome, nsight, perfetto, rocm_csv, rocpd, timemory


class Format(NamedTuple):
    write: object
    joins_ranks: bool = True
    joined_options: tuple = ()  # These are the options that a file of several ranks cannot be read without.


FORMATS = {
    "perfetto": Format(perfetto.write),
    # A small plain file is always sorted. A compressed one is streamed until it steps back in time, like a large one.
    "perfetto-streamed": Format(functools.partial(perfetto.write, compressed=True)),
    "perfetto-unordered": Format(functools.partial(perfetto.write, compressed=True, in_order=False)),
    "chrome": Format(chrome.write, joins_ranks=False),
    "rocpd": Format(rocpd.write),
    "rocm-csv": Format(rocm_csv.write),
    "nsight": Format(nsight.write),
    "ascend": Format(ascend.write, joins_ranks=False),
    "timemory": Format(timemory.write),
    "analysis": Format(analysis.write, joined_options=(("workload", tuple(analysis.ARCHITECTURES)),)),
}


class Written(NamedTuple):
    """`parts` has a list of files for each rank, or a single list if the ranks are joined."""

    parts: list
    spans: pd.DataFrame
    options: dict

    @property
    def files(self):
        return [file for part in self.parts for file in part]


def apart(name, spans, folder):
    """Each rank has its own files."""
    written = [FORMATS[name].write(folder / f"rank{rank}", own) for rank, own in spans.groupby("rank")]
    return Written([files for files, _ in written], pd.concat([held for _, held in written]), {})


def joined(name, spans, folder):
    """One file has all ranks, or only the last rank if the format cannot join them."""
    form = FORMATS[name]
    files, held = form.write(folder / "run", spans if form.joins_ranks else spans[spans["rank"] == spans["rank"].max()])
    return Written([files], held, dict(form.joined_options))
