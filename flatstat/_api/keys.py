"""`flatstat.keys`."""

from typing import Unpack

from flatstat._analyses import keys as analysis
from flatstat._analyses.options import Inputs, ScanKeywords, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import TableResult


class KeyTable(analysis.Keys, TableResult):
    """What the inputs can be grouped and measured by. `rows` is a list of dicts, one for each key or metric."""


def keys(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[ScanKeywords]) -> KeyTable:
    """What `by`, `metric` and `columns` can take for these inputs, and how many calls have each."""
    result = KeyTable(**vars(analysis.keys([inputs, *more_inputs], parse(ScanKeywords, keywords, "keys"))))
    warn_of_losses(result.notices)
    return result
