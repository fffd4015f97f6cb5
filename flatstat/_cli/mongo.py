"""What `publish` and `unpublish` share: their options, and the password."""

import contextlib
import os
import re
import sys

import click

from flatstat._cli.options import PATH, Command, Function, option
from flatstat._integrations.mongo import server
from flatstat._integrations.mongo.dashboards import MAX_TEAM, database_name
from flatstat._model.errors import UsageError

_PASSWORD_VARIABLE = "FLATSTAT_MONGO_PASSWORD"
_URI = re.compile(r"mongodb(?:\+srv)?://(?:(?P<user>[^@/?]+)@)?")
_WITH_PASSWORD = re.compile(r"://.*:.*@", re.DOTALL)
_NO_PASSWORD = re.compile(r"authMechanism=(MONGODB-X509|GSSAPI)", re.IGNORECASE)


class MongoCommand(Command):
    """Refuses a password in any argument, before a message about that argument could repeat it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if any(map(_WITH_PASSWORD.search, args)):
            raise UsageError(
                "take the password out of the URI, where other users and the shell's history can see it; "
                f"write mongodb://USER@HOST, and type it at the prompt or set {_PASSWORD_VARIABLE}"
            )
        return super().parse_args(ctx, args)


def epilog(command: str) -> str:
    """The end of --help, with an example that starts with `command`."""
    return f"""The password is taken from {_PASSWORD_VARIABLE}, or else asked for.

Example:
  flatstat {command} --uri mongodb://perf@localhost \\
      --team cfd --workload-dir workloads/hydro/MI300X"""


def server_options(function: Function) -> Function:
    """Adds the parameters `uri`, `team`, `workload_dir` and `database`."""
    options = [
        option("MongoDB", "--uri", required=True, metavar="URI", help="The server: mongodb://USER@HOST:PORT."),
        option("MongoDB", "--team", metavar="TEAM", help=f"The team, of up to {MAX_TEAM} characters."),
        option("MongoDB", "--workload-dir", type=PATH, metavar="DIR", help="The workload's folder, with sysinfo.csv."),
        option("MongoDB", "--database", metavar="NAME", help="The database's full name, in place of those two."),
    ]
    for add in reversed(options):
        function = add(function)
    return function


def connect(
    uri: str, team: str | None, workload_dir: str | None, database: str | None
) -> contextlib.AbstractContextManager[server.Target]:
    name = database_name(team, workload_dir, database)
    start = _URI.match(uri)
    if not start:
        raise UsageError("--uri must start with mongodb:// or mongodb+srv://")
    return server.connect(uri, _password() if start["user"] and not _NO_PASSWORD.search(uri) else None, name)


def _password() -> str:
    if password := os.environ.get(_PASSWORD_VARIABLE):
        return password
    if not sys.stderr.isatty():  # standard input may be the trace; the prompt reads from the terminal itself
        raise UsageError(
            f"--uri names a user, and there is no terminal to ask for the password; set {_PASSWORD_VARIABLE}"
        )
    return str(click.prompt("MongoDB password", hide_input=True, err=True))
