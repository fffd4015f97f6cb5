"""`flatstat.stragglers`."""

from typing import Unpack

from flatstat._analyses import stragglers as analysis
from flatstat._analyses.options import Inputs, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import TableResult
from flatstat._model.straggler_table import StragglerTable


class Stragglers(TableResult, StragglerTable):
    """Which rank the others wait for.

    `rows` is a list of dicts, the greatest `caused` first. `late` has the ranks that stand out, `conclusion` says so in
    words, and `causes` says why a rank was late to each of the costliest calls.
    """


def stragglers(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[analysis.StragglersKeywords]) -> Stragglers:
    """The waits in the collectives of NCCL, RCCL, HCCL and MPI, by the rank that came last."""
    result = Stragglers(
        **vars(analysis.stragglers([inputs, *more_inputs], parse(analysis.StragglersKeywords, keywords, "stragglers")))
    )
    warn_of_losses(result.notices)
    return result
