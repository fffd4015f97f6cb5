"""The commands that show a cause of a row's spread."""

from typing import Any

from flatstat._analyses.commands import CommandBuilder, format_name_pattern
from flatstat._model.profile import FlatProfile, Row
from flatstat._query.query import Query


class CauseCommands:
    def __init__(self, builder: CommandBuilder, profile: FlatProfile, query: Query) -> None:
        self._builder, self._profile, self._query = builder, profile, query

    def format_grouping(self, row: Row, key: str) -> str | None:
        """None for a key that --by cannot spell."""
        is_spellable = "," not in key and key == key.strip()
        return self._format_command(row, by=",".join([*self._list_keys(row), key])) if is_spellable else None

    def format_skip_first(self, row: Row) -> str | None:
        by = None if (keys := self._list_keys(row)) in (["name"], ["name", "category"]) else ",".join(keys)
        return self._format_command(row, by=by, skip_first=(self._query.selection.skip_first or 0) + 1)

    def _list_keys(self, row: Row) -> list[str]:
        """The category is left out where the name determines it."""
        categories = {other.get("category") for other in self._profile.rows if other["name"] == row["name"]}
        return [key for key in self._query.by if key != "category" or len(categories) > 1]

    def _format_command(self, row: Row, **options: Any) -> str | None:
        metric = None if self._query.metric == "duration" else self._query.metric
        pattern = format_name_pattern(row["name"], self._profile)
        return self._builder.format_command(include=pattern, **options, metric=metric)
