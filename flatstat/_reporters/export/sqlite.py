"""A new SQLite database with the tables `profile` and `notices`, and `selection` if options chose the calls."""

import sqlite3
from contextlib import closing

from flatstat._formats.registry import APPLICATION_ID
from flatstat._io.sqlite import quoted
from flatstat._model.errors import UsageError
from flatstat._reporters.export.tabular import SCHEMA, Tabular, selections, typed_columns, valid_text

_TYPES = {str: "TEXT", int: "INTEGER", float: "REAL", bool: "INTEGER"}


def render(result: Tabular) -> bytes:
    """Built in memory, so that no journal is left beside the output and a pipe can take it."""
    columns = typed_columns(result)
    definitions = ", ".join(f"{quoted(valid_text(column.name))} {_TYPES[column.type]}" for column in columns)
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
        database.execute(f"PRAGMA user_version = {SCHEMA}")
        try:
            database.execute(f"CREATE TABLE profile ({definitions})")
        except sqlite3.OperationalError as error:  # too many columns, or two that differ only in case
            raise UsageError(f"SQLite cannot hold these columns: {error}") from error
        database.executemany(
            f"INSERT INTO profile VALUES ({', '.join('?' * len(columns))})",
            zip(*(column.values for column in columns), strict=True),
        )
        database.execute("CREATE TABLE notices (code TEXT, count INTEGER, message TEXT)")
        database.executemany(
            "INSERT INTO notices VALUES (?, ?, ?)",
            [(notice.code, notice.count, valid_text(notice.message)) for notice in result.notices],
        )
        if chosen := [(side or None, valid_text(text)) for side, own in selections(result).items() for text in own]:
            database.execute("CREATE TABLE selection (side TEXT, option TEXT)")
            database.executemany("INSERT INTO selection VALUES (?, ?)", chosen)
        database.commit()
        return database.serialize()
