"""Notices under a table for people, which need not repeat what its title says."""

import os
import re
from collections.abc import Iterable, Sequence

from flatstat._model.notices import Notice

_IN_THE_TABLE = ("files_chosen", "top")  # its title counts the files, and its last line the rows left out
_COUNTED_FILES = re.compile(r"^[\d,]+ files in ")
_FILE = r"[^\s,()]+\.\w+"
_FILES = re.compile(rf" \(({_FILE})(?:, {_FILE})+(?:, \.\.\.)?\)$")


def under_a_table(notices: Iterable[Notice], titles: Sequence[str], width: int) -> list[Notice]:
    """Files lose the folder that a title names. Where a note would run over the line, one file is its example."""
    places = sorted((_COUNTED_FILES.sub("", title) for title in titles if title), key=len, reverse=True)
    kept = []
    for notice in notices:
        message = notice.message
        for place in places:
            message = message.removesuffix(f" ({place})")
            message = re.sub(rf"(\(|, ){re.escape(place + os.sep)}", r"\1", message)
        if not notice.lost and len(f"note: {message}") > width:
            message = _FILES.sub(r" (\1, ...)", message)
        if notice.code not in _IN_THE_TABLE:
            kept.append(notice._replace(message=message))
    return kept
