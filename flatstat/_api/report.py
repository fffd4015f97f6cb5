"""`flatstat.report`."""

import dataclasses
import functools
import os
from collections.abc import Callable
from typing import Unpack

from flatstat._analyses import report as analysis
from flatstat._analyses.options import Inputs, parse
from flatstat._api.losses import warn_of_losses
from flatstat._api.results import Profile, TableResult
from flatstat._model.options import Path
from flatstat._model.report import ReportTable
from flatstat._reporters import outputs
from flatstat._session.discovery import list_inputs


@dataclasses.dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Report(TableResult, ReportTable):
    """What stands out. `rows` is a list of findings: losses first, and then by the time at stake."""

    _for_page: Callable[[], ReportTable]

    def write(self, path: Path, format: str | None = None) -> None:
        """Writes the report as `-o` does. For a page it reads the inputs again, since that shows more."""
        chosen = outputs.choose_for_table(format, os.fspath(path))
        outputs.write(self._for_page() if chosen == "html" else self, chosen, os.fspath(path), all_rows=True)


def report(inputs: Inputs, *more_inputs: Inputs, **keywords: Unpack[analysis.ReportKeywords]) -> Report:
    """Asks every question that the inputs can answer."""
    given = list_inputs(inputs, *more_inputs)
    asked = functools.partial(analysis.report, given, parse(analysis.ReportKeywords, keywords, "report"))
    table = asked()
    table = dataclasses.replace(table, profile=Profile._of(table.profile))
    result = Report(**vars(table), _for_page=functools.partial(asked, for_page=True))
    warn_of_losses(result.notices)
    return result
