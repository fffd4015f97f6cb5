"""One part of a page, and the JSON that its script is given."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from flatstat._model.names import kernel_name, printable
from flatstat._reporters.terminal.shorten import shorten

_NAME_WIDTH = 48
_DIGITS = 6

Json = dict[str, Any]


class View(NamedTuple):
    id: str  # of its element, which links lead to
    title: str
    script: str  # the file in `assets`, without `.js`, that draws it
    content: Json
    entries: Iterable[Json] = ()  # a table's rows, which are made a few at a time as the page is written


def short_names(names: Sequence[str]) -> list[str]:
    """Short, distinct and printable texts."""
    short = shorten(names, _NAME_WIDTH)
    return [short[name] for name in names]


def named(names: Sequence[str]) -> list[tuple[str, str]]:
    """Each name as it is shown, and in full."""
    return list(zip(short_names(names), (printable(kernel_name(name)) for name in names), strict=True))


def plain(value: Any, digits: int = _DIGITS) -> Any:
    """Strict JSON, with no more digits than a page shows and no invisible characters."""
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        if digits == _DIGITS and 10**_DIGITS <= abs(value) < 1e15:  # fewer digits would take no fewer bytes
            return round(value)
        rounded = float(f"{value:.{digits}g}")
        if not math.isfinite(rounded):
            return None
        return int(rounded) if rounded % 1 == 0 and abs(rounded) < 1e15 else rounded
    if isinstance(value, str):
        return printable(value)
    if isinstance(value, Mapping):
        return {printable(key): plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, list | tuple) else value


def plain_column(values: list[Any]) -> list[Any]:
    """As `plain` of each. Floats of everyday sizes are rounded all at once."""
    if (types := set(map(type, values))) <= {int, type(None)} or (types == {str} and "".join(values).isprintable()):
        return values
    if not types <= {float, type(None)}:
        return list(map(plain, values))
    numbers = np.array(values, np.float64)
    is_usual = (np.abs(numbers) > 1e-12) & (np.abs(numbers) < 1e15) | (numbers == 0)
    numbers[~is_usual] = 0
    places = _DIGITS - 1 - np.floor(np.log10(np.abs(numbers) + (numbers == 0)))
    scales = (10 ** np.maximum(places, 0).astype(np.int64)).astype(np.float64)
    rounded = np.rint(numbers * scales) / scales
    cells: list[Any] = np.where(rounded % 1 == 0, rounded.astype(np.int64).astype(object), rounded).tolist()
    for at in np.flatnonzero(~is_usual).tolist():
        cells[at] = plain(values[at])
    return cells
