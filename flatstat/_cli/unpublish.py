"""`flatstat unpublish`"""

import click

from flatstat._cli.mongo import MongoCommand, connect, epilog, server_options
from flatstat._reporters.terminal import screen


@click.command("unpublish", cls=MongoCommand, epilog=epilog("unpublish"))
@server_options
def command(uri: str, team: str | None, workload_dir: str | None, database: str | None) -> None:
    """Remove a published profile from MongoDB, and nothing else."""
    with connect(uri, team, workload_dir, database) as target:
        rows = target.unpublish()
    removed = f"removed {rows:,} {'row' if rows == 1 else 'rows'} from" if rows else "nothing was published in"
    screen.show(f"{removed} {target.name}\n")
