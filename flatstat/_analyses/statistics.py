"""The statistics that gates and budgets can limit, as users spell them."""

import re
from collections.abc import Collection

from flatstat._model.errors import UsageError
from flatstat._model.profile import percentile_column


def column_of(word: str, others: Collection[str], option: str) -> str:
    """The column of a percentile, or one of `others`. `option` is what was typed, for the message."""
    word = word.lower()
    if re.fullmatch(r"p\d+(\.\d+)?", word) and float(word[1:]) <= 100:
        return percentile_column(float(word[1:]))
    if word not in others:
        raise UsageError(f"{option}: choose from {', '.join(others)} and the percentiles p0 to p100")
    return word
