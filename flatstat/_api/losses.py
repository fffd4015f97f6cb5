"""Reports lost data to Python callers, who would otherwise have to look at a result's notices."""

import warnings
from collections.abc import Iterable

from flatstat._model.errors import DataLossWarning
from flatstat._model.names import printable
from flatstat._model.notices import Notice


def warn_of_losses(notices: Iterable[Notice]) -> None:
    """Must be called directly by a public function, so that the warning points to the line of that one's caller."""
    for notice in notices:
        if notice.lost:
            warnings.warn(f"flatstat: {printable(notice.message)}", DataLossWarning, stacklevel=3)
