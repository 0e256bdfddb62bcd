from datetime import datetime

import click
from rich.table import Column

from backstory.cli import options
from backstory.cli.serve import database_option, open_served, settings_for
from backstory.cli.terminal import ID, QUIET, notice, print_json, table
from backstory.cli.times import Time
from backstory.model.access import Change
from backstory.model.errors import NotFoundError
from backstory.model.locations import PRIVATE
from backstory.model.validation import storable

_IDS_SHOWN = 3


@click.command()
@click.argument("id", required=False, type=storable)
@click.option(
    "--store", default=PRIVATE, metavar="NAME", help=f"Default: {PRIVATE}, which also logs the keys."
)
@click.option("--owner", metavar="NAME", type=storable, help="Only what this owner's keys did.")
@click.option("--since", type=Time(), help="Such as yesterday, 3d or 2024-02-01.")
@options.page_option
@database_option
@options.json_option
def audit(
    id: str | None,
    store: str,
    owner: str | None,
    since: datetime | None,
    limit: int | None,
    database: str | None,
    as_json: bool,
) -> None:
    """The latest come first. ID is that of a note, a session or a key. The log holds ids, and never text."""
    from backstory.server.team.team import served_stores
    from backstory.store.audit import list_changes
    from backstory.store.keys import list_keys

    settings = settings_for(database)
    home = open_served(settings, PRIVATE)
    if store not in (known := served_stores(home, settings)):
        raise NotFoundError(f"No key names the store {store!r}. Choose from: {', '.join(known)}.")
    limit = options.first_page(limit and min(limit, 2**31), as_json)
    with open_served(settings, store).read() as connection:
        found = list_changes(connection, owner=owner, id=id, since=since, limit=limit)
    with home.read() as connection:
        names = {key.grant.id: key.grant.name for key in list_keys(connection)}
    if as_json:
        print_json(found)
    elif found:
        columns = [Column(heading, overflow="fold") for heading in ("time", "owner", "key", "did", "to")]
        table(columns, (_row(change, names) for change in found))
    else:
        notice("No such change has been made through the server.")


def _row(change: Change, names: dict[str, str]) -> list[str | tuple[str, str]]:
    more = len(change.ids[_IDS_SHOWN:]) + change.more
    return [
        (f"{change.time.astimezone():%Y-%m-%d %H:%M:%S}", QUIET),
        change.owner + (f" as {change.role}" if change.role else ""),
        names.get(change.key, change.key) if change.key else "",
        change.operation,
        (" ".join(change.ids[:_IDS_SHOWN]) + f" and {more:,} more" * bool(more), ID),
    ]
