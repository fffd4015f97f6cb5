"""`flatstat publish`"""

from typing import Any

import click

from flatstat._analyses.options import ProfileKeywords, parse
from flatstat._analyses.profile import profile
from flatstat._cli.console import print_notices, progress
from flatstat._cli.mongo import MongoCommand, connect, epilog, server_options
from flatstat._cli.options import PATH, declared_options
from flatstat._integrations.mongo.server import COLLECTION
from flatstat._reporters.terminal import screen


@click.command("publish", cls=MongoCommand, epilog=epilog("publish trace.proto"))
@click.argument("inputs", nargs=-1, required=True, metavar="INPUT...", type=PATH)
@server_options
@declared_options(ProfileKeywords, "slowest", "budget", "allow_loss")
def command(
    inputs: tuple[str, ...], uri: str, team: str | None, workload_dir: str | None, database: str | None, **keywords: Any
) -> None:
    """Put a profile in a workload's MongoDB database, for Grafana."""
    with connect(uri, team, workload_dir, database) as target:
        target.check()
        with progress():
            result = profile(inputs, parse(ProfileKeywords, keywords, "publish"))
        print_notices(result.notices)
        target.publish(result)
    rows = f"{len(result.rows):,} {'row' if len(result.rows) == 1 else 'rows'}"
    screen.show(f"published {rows} to {target.name}.{COLLECTION}\n")
