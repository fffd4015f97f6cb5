"""The types of columns in the typed outputs. They follow from the options and formats, never from the values."""

from collections.abc import Iterable, Mapping

Schema = Mapping[str, type]  # by column, in order: str, int, float or bool


def get_key_type(key: str) -> type:
    return int if key.partition(":")[0] in ("rank", "time") else str


def build_schema(keys: Iterable[str], columns: Iterable[str], types: Schema, default: type = float) -> Schema:
    """`types` has the columns that are no keys and not of the `default` type."""
    key_types = {key: get_key_type(key) for key in keys}
    return {name: key_types.get(name) or types.get(name, default) for name in columns}
