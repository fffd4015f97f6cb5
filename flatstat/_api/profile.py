"""`flatstat.profile`."""

from typing import Unpack

from flatstat._analyses import profile as analysis
from flatstat._analyses.options import Inputs, ProfileKeywords, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import Profile


def profile(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[ProfileKeywords]) -> Profile:
    """The flat profile of all inputs together.

    An input is a file, a folder, a glob, `@list`, `-` for standard input or a hatchet GraphFrame. The keywords are
    the command's options, such as `percentiles=[50, 99.9]`, `by=["name", "rank"]` or `link="analysis.db"`.

    Raises `FlatstatError` for bad input, and its subclass `UsageError` for a bad option.
    """
    # `write` may save it as a summary, which must answer --imbalance as that of the command does.
    options = parse(ProfileKeywords, keywords, "profile").having(rank_totals="kept")
    result = Profile._of(analysis.profile([inputs, *more_inputs], options))
    warn_of_losses(result.notices)
    return result
