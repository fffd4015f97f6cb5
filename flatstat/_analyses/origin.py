"""Counts the recordings and ranks that a profile adds up."""

from flatstat._formats.summary.sources import list_path_hashes
from flatstat._model.profile import Origin
from flatstat._model.tracks import numbered
from flatstat._query.summary import Summary
from flatstat._session.recording import Recording
from flatstat._session.session import Session


def origin_of(session: Session, summary: Summary) -> Origin:
    """What the session has read. Files that could not be read do not count."""
    files = [file for recording in session.recordings for file in recording.readable()]
    return Origin(
        recordings=sum(_count(recording) for recording in session.recordings if recording.readable()),
        ranks=max(1, len(set(numbered(summary.ranks).values()))),
        workloads=max(1, len(summary.workloads)),
        files=tuple(file.name for file in files),
        sources=frozenset(source for file in files for source in list_path_hashes(file)),
        has_older_summary=any(file.found.saved and file.found.saved.recordings is None for file in files),
    )


def _count(recording: Recording) -> int:
    """Files that state the same rank are read as one recording, although each may be of another night.

    So each counts by itself, unless they are the tables of one process, or timemory's files of its components.
    """
    if saved := recording.files[0].found.saved:
        return max(len(saved.sources), len(saved.ranks)) if saved.recordings is None else saved.recordings
    pieces = [piece for piece in recording.pieces() if piece.readable()]
    of_totals = {rank for piece in pieces if not piece.files[0].format.holds_spans for rank in piece.ranks()}
    return max(len(of_totals), sum(len(piece.ranks()) for piece in pieces if piece.files[0].format.holds_spans))
