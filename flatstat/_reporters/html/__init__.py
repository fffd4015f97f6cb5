"""HTML: a page in one file that needs no network, and a table for notebooks."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import jinja2

from flatstat._model.comparison import FlatComparison
from flatstat._model.explanation import Shown
from flatstat._model.names import printable
from flatstat._model.profile import FlatProfile
from flatstat._model.report import ReportTable
from flatstat._model.step_table import StepTable
from flatstat._model.straggler_table import StragglerTable
from flatstat._model.table import Table
from flatstat._reporters import wording
from flatstat._reporters.html import causes, listing, preview, report, rows, steps, waits
from flatstat._reporters.html.view import View

# What each view's script needs before it, besides the scripts of every page.
_NEEDS = {
    "profile": ("table", "tree", "flames", "roofline", "causes"),
    "comparison": ("table",),
    "steps": ("bars",),
    "waits": ("listing",),
    "listing": (),
}


def render(result: FlatProfile | FlatComparison | Table) -> str:
    return "".join(pieces(result))


def pieces(result: FlatProfile | FlatComparison | Table) -> Iterator[str]:
    """The page bit by bit, so that a large one need not be held as text and as bytes at once."""
    views = _views(result)
    measured = (
        result.profile if isinstance(result, ReportTable) else result.matches if isinstance(result, Shown) else result
    )
    return _filled(
        "report.html",
        result,
        title=" → ".join(result.titles) if isinstance(result, FlatComparison) else result.title or views[0].title,
        chosen=wording.chosen(result),
        settings={"unit": getattr(measured, "unit", None), "percentiles": getattr(measured, "percentiles", ())},
        views=views,
        scripts=dict.fromkeys(script for view in views for script in (*_NEEDS[view.script], view.script)),
        findings=list(report.findings(result)) if isinstance(result, ReportTable) else None,
        unanswered=report.unanswered(result) if isinstance(result, ReportTable) else [],
    )


def notebook(result: FlatProfile | FlatComparison) -> str:
    """A fragment without scripts, which notebooks show whether or not they trust it."""
    result = result.for_people() if isinstance(result, FlatProfile) else result
    table = preview.of_profile(result) if isinstance(result, FlatProfile) else preview.of_comparison(result)
    return "".join(_filled("notebook.html", result, table=table, keys=result.keys))


def _views(result: FlatProfile | FlatComparison | Table) -> list[View]:
    match result:
        case FlatProfile():
            return [rows.of_profile(result)]
        case FlatComparison():
            return [rows.of_comparison(result)]
        case StepTable():
            return [steps.of_steps(result)]
        case StragglerTable():
            return [waits.of_stragglers(result)]
        case Shown(matches=matches):
            explained = causes.of_row(matches, matches.rows[0], result.explanation)
            return [rows.of_profile(matches, featured={0: explained | {"isOpen": True}})]
        case ReportTable():
            return list(report.views(result))
    return [listing.of_table(result)]


def _filled(template: str, result: FlatProfile | FlatComparison | Table, **variables: Any) -> Iterator[str]:
    told = report.notices(result) if isinstance(result, ReportTable) else result.notices
    notices = [notice for notice in told if notice.code != "gate_failed"]  # the verdict has those
    return _templates().get_template(template).generate(variables, result=result, notices=notices)


@cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__name__, "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["printable"] = printable
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False, "check_circular": False}
    return templates
