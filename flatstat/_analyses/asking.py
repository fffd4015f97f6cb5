"""What the analyses that need single calls have in common: their inputs, and the way to ask them."""

from typing import Any

from flatstat._analyses.options import Inputs, ProfileKeywords
from flatstat._analyses.profile import _title
from flatstat._model.errors import FlatstatError
from flatstat._model.notices import Notices
from flatstat._model.options import Options, declared
from flatstat._query.accumulators.base import Accumulator
from flatstat._query.accumulators.unmatched import Unmatched
from flatstat._query.filters import Selection, typed
from flatstat._query.query import Query
from flatstat._query.summary import Summary
from flatstat._session.session import Session, open_session

OF_A_PROFILE = declared(ProfileKeywords)


def session_of(inputs: Inputs, options: Options, notices: Notices, command: str, output: str | None) -> Session:
    """Refuses inputs that hold no single calls, and an `output` that cannot be written."""
    session = open_session(inputs, options, notices, output, needs_calls=True)
    for file in session.files:
        if file.found.saved or not file.format.holds_spans:
            raise FlatstatError(
                f"{file.name}: holds only totals, and {command} needs the time of each call; record a trace, as "
                "PyTorch's profiler, rocprofv3, rocprof-sys and Nsight Systems do, and give that"
            )
    return session


def query_of(selection: Selection, *accumulators: Accumulator) -> Query:
    """For accumulators that have no use for rows. The key with the fewest rows costs least."""
    return Query(selection, ("kind",), accumulators=accumulators)


def ask(session: Session, options: Options, notices: Notices, *accumulators: Accumulator) -> Summary:
    """The first pass of a question. It adds the notices of the reading, and those of filters that match nothing."""
    unmatched = Unmatched.for_profile(options.having(by=(), metric="duration"))
    summary = session.run(query_of(options.selection, *accumulators, *filter(None, [unmatched])))
    notices.merge(summary.notices)
    if unmatched:
        summary.accumulators[unmatched.name].report(notices)
    return summary


def heading(session: Session, options: Options) -> dict[str, Any]:
    """The title and the selection of a `Table`."""
    return {
        "title": _title(session.files),
        "selection": tuple(map(typed, options.selection.described().values())),
        "input_paths": session.input_paths,
    }
