"""All that is known of one row."""

import dataclasses
import json

from flatstat._analyses.commands import CommandBuilder
from flatstat._analyses.explain import Inquiry
from flatstat._analyses.options import Inputs
from flatstat._analyses.profile import Profiled, profiled
from flatstat._analyses.show.matching import Matcher, find, is_numbered_step
from flatstat._model.errors import FlatstatError, UsageError
from flatstat._model.explanation import COLUMNS, Shown
from flatstat._model.names import OTHER
from flatstat._model.options import Options
from flatstat._query.accumulators.argument_keys import ArgumentKeys
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.accumulators.of_matches import RankTotalsOfMatches, SlowestOfMatches
from flatstat._query.accumulators.sketches import ESTIMATED, NO_PERCENTILES

_NEEDS_NAME = "show finds its row by name: include name in --by"


def show(inputs: Inputs, options: Options, output: str | None = None) -> Shown:
    """The rows that match `options.name`, and what the slow calls of the first have in common."""
    if not isinstance(options.name, str):
        raise UsageError("show needs --name, to say which row")
    if unused := [name for name in ("top", "imbalance", "budget") if getattr(options, name)]:
        raise UsageError(f"{unused[0]} does not apply to one row")
    if options.by and "name" not in options.by:
        raise UsageError(_NEEDS_NAME)
    if is_numbered_step(options.name):
        options = options.having(names=options.names or "full", selection=options.selection.having(pools_steps=False))
    options = options.having(slowest=10 if options.slowest is None else options.slowest, rank_totals="shown")

    matcher = Matcher(options.name)
    only = None if options.exact or options.link or matcher(OTHER) else matcher
    first_pass = profiled(inputs, options, output, more=_accumulators(options, matcher), only=only, rereads_calls=True)
    whole = first_pass.table
    if "name" not in whole.keys:
        raise UsageError(_NEEDS_NAME)
    try:
        found = find(whole, options.name)
    except FlatstatError as error:
        error.notices = tuple(each for each in whole.notices if each.code not in (NO_PERCENTILES.code, ESTIMATED.code))
        raise
    [explanation] = Inquiry(
        _with_all_names(first_pass), found[:1], CommandBuilder(inputs, first_pass.session.files, options)
    ).answer()
    rows, details = [whole.rows[index] for index in found], [whole.details[index] for index in found]
    return Shown(
        keys=COLUMNS[:1],
        columns=COLUMNS,
        rows=explanation.causes,
        notices=whole.notices + explanation.notices,
        title=whole.title,
        selection=whole.selection,
        input_paths=whole.input_paths,
        matches=dataclasses.replace(whole, rows=rows, details=details, save=None),
        explanation=explanation,
        lists_slowest=options.slowest != 0,
    )


def written_as(shown: Shown, format: str) -> Shown:
    """A format whose cells cannot hold a list gets each cause's `values` as JSON text."""
    if format in ("table", "json"):
        return shown
    return dataclasses.replace(shown, rows=[row | {"values": json.dumps(row["values"])} for row in shown.rows])


def _with_all_names(first_pass: Profiled) -> Profiled:
    """Gives back a bare row for each name that the table left out, since a command must tell its row from all."""
    table, summary = first_pass.table, first_pass.summary
    at = summary.query.by.index("name")
    others = {key.labels[at] for key in summary.keys} - {row["name"] for row in table.rows}
    return first_pass._replace(
        table=dataclasses.replace(table, rows=[*table.rows, *({"name": name} for name in others)])
    )


def _accumulators(options: Options, matcher: Matcher) -> tuple[Accumulator, ...]:
    by = options.by or ("name",)
    details: list[Accumulator] = [ArgumentKeys(matcher)]
    if options.slowest:
        details.append(SlowestOfMatches(options.slowest, matcher=matcher, position=by.index("name")))
    if "rank" not in by:
        details.append(RankTotalsOfMatches(matcher=matcher, position=by.index("name")))
    return tuple(details)
