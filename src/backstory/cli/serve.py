"""The server's command, and how its other commands find its database."""

import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from backstory.cli.terminal import notice, warn
from backstory.home import data_folder

if TYPE_CHECKING:  # these are slow to import
    from backstory.server.team.team import Team
    from backstory.settings import Settings
    from backstory.store.database import Store

database_option = click.option(
    "--database",
    metavar="URL",
    help="A postgresql:// URL, in place of BACKSTORY_DATABASE or the `database` setting.",
)


@click.command()
@click.option("--host", envvar="BACKSTORY_HOST", show_envvar=True, help="Listen here, in place of 127.0.0.1.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    envvar="BACKSTORY_PORT",
    show_envvar=True,
    metavar="N",
    help="In place of 8765. 0 takes any that is free.",
)
@click.option(
    "--allow-host",
    "names",
    multiple=True,
    metavar="NAME",
    envvar="BACKSTORY_ALLOW_HOSTS",
    show_envvar=True,
    help="A host name by which clients reach it. May be repeated.",
)
@click.option(
    "--rate",
    "requests_per_minute",
    type=click.IntRange(min=0),
    metavar="N",
    envvar="BACKSTORY_RATE",
    show_envvar=True,
    help="Requests a minute for each key, in place of 6000. 0 lifts the limit.",
)
@database_option
def serve(database: str | None, **given: Any) -> None:
    """It offers /v1, /openapi.json, MCP at /mcp and /sse, /metrics and /health, and logs JSON to stderr.

    \b
    backstory keys create user-1
    backstory serve
    """
    settings = settings_for(database)
    chosen = {name: value for name, value in given.items() if value not in (None, (), "")}
    settings = settings.model_copy(update={"server": settings.server.model_copy(update=chosen)})

    from backstory.server.team import running

    running.serve(Path(data_folder()), settings, _announce)


def _announce(team: "Team", url: str) -> None:
    """For a person. A collector of logs gets JSON only."""
    from backstory.store.keys import list_keys
    from backstory.transport.over_http import is_loopback

    if not sys.stderr.isatty():
        return
    notice(f"Serving {team.home.label} at {url}, with MCP at {url}/mcp. Ctrl-C stops it.")
    with team.home.read() as connection:
        if not list_keys(connection):
            notice("Nobody has a key yet. `backstory keys create NAME` makes one.")
    if not is_loopback(team.settings.server.host):
        warn("It speaks plain HTTP, which shows keys to the network. Put a proxy with TLS before it.")


def settings_for(database: str | None) -> "Settings":
    from pydantic import ValidationError

    from backstory.model.validation import complaint
    from backstory.settings import Settings, load_settings

    settings = load_settings(Path(data_folder()))
    try:
        checked = Settings(database=database).database
    except ValidationError as error:
        raise click.BadParameter(complaint(error).partition(", ")[2], param_hint="--database") from None
    return settings.model_copy(update={"database": checked or settings.database})


def open_served(settings: "Settings", name: str) -> "Store":
    """Closed when the command ends."""
    from backstory.server.team.team import open_store

    return click.get_current_context().with_resource(closing(open_store(Path(data_folder()), settings, name)))
