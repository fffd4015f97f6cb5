"""`flatstat.steps`."""

from typing import Unpack

from flatstat._analyses import steps as analysis
from flatstat._analyses.options import Inputs, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import TableResult
from flatstat._model.step_table import StepTable
from flatstat._session.discovery import list_inputs


class Steps(TableResult, StepTable):
    """Where each step's time went.

    `rows` is a sequence of dicts, one for each rank, step and device. `bottlenecks` has the verdict, and `slowest` the
    slowest steps with what grew in them.
    """


def steps(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[analysis.StepsKeywords]) -> Steps:
    """The time of each step on each device, as compute, exposed communication, exposed copies and idle time."""
    result = Steps(
        **vars(analysis.steps(list_inputs(inputs, *more_inputs), parse(analysis.StepsKeywords, keywords, "steps")))
    )
    warn_of_losses(result.notices)
    return result
