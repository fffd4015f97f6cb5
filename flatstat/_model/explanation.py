"""What the slow calls of a row have in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from flatstat._model.notices import Notice
from flatstat._model.profile import FlatProfile, Row
from flatstat._model.schema import Schema
from flatstat._model.table import Table

FIRST_CALL, TIME = "first-call", "time"  # the two keys that --by does not take as they stand
COLUMNS = ("key", "explained", "same_as", "trend", "command", "values")


@dataclass(frozen=True)
class Explanation:
    """`causes` have `COLUMNS`, and come best first. Their `values` are a list of rows: a label with its statistics."""

    causes: Sequence[Row] = ()
    notices: tuple[Notice, ...] = ()  # why there is no cause, and what was sampled or not tried


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Shown(Table):
    """The answer of `flatstat show`. Its rows are the causes for the first of `matches`."""

    view: ClassVar[str] = "show"
    column_types: ClassVar[Schema] = {"explained": float, "same_as": str, "trend": bool, "command": str, "values": str}

    matches: FlatProfile
    explanation: Explanation
    lists_slowest: bool

    def beside_rows(self) -> Mapping[str, Sequence[Any]]:
        return {"matches": self.matches.rows, "slowest": [call._asdict() for call in self.matches.details[0].slowest]}
