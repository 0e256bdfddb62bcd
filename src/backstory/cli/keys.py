import re
from dataclasses import asdict
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import click
from rich.table import Column

from backstory.cli import options
from backstory.cli.serve import database_option, open_served, settings_for
from backstory.cli.terminal import ID, QUIET, notice, print_json, say, say_done, table
from backstory.cli.times import Time
from backstory.model.access import Grant
from backstory.model.errors import InputError
from backstory.model.locations import PRIVATE

if TYPE_CHECKING:  # these are slow to import
    from backstory.settings import Settings
    from backstory.store.keys import Key

_LONGEST_NAME = 100
# Some disks would take two stores that differ in letter case or accents for one.
_NEW_STORE = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")


def _name(given: str) -> str:
    name = given.strip()
    if not (name and name.isprintable() and len(name) <= _LONGEST_NAME):
        raise ValueError(f"Give a name of 1 to {_LONGEST_NAME} characters, on one line.")
    return name


@click.group(invoke_without_command=True)
@database_option
@options.json_option
@click.pass_context
def keys(context: click.Context, database: str | None, as_json: bool) -> None:
    """Run it where the server's database can be reached. A change holds at once, on every replica."""
    if not context.invoked_subcommand:
        context.invoke(list_, database=database, as_json=as_json)
    elif database or as_json:
        raise click.UsageError(f"Put the options after `{context.invoked_subcommand}`.")


@keys.command()
@click.argument("name", type=_name)
@click.option("--read-only", is_flag=True, help="It can change nothing.")
@click.option(
    "--owner", type=_name, metavar="NAME", help="Whose it is. Default: NAME. This machine's user is `me`."
)
@click.option(
    "--store",
    "stores",
    multiple=True,
    metavar="NAME",
    help=f"A store that it opens, made if it is new. May be repeated. Default: {PRIVATE}.",
)
@click.option("--role", type=_name, metavar="ROLE", help="Make it an agent's, such as reviewer.")
@click.option("--any-role", is_flag=True, help="Let a request name the role that it acts as.")
@click.option("--admin", is_flag=True, help="Let it erase what others wrote, merge projects and dream.")
@click.option("--expires", type=Time(ahead=True), help="When it stops working, such as 30d or 2030-02-01.")
@database_option
@options.json_option
def create(
    name: str, owner: str | None, stores: tuple[str, ...], database: str | None, as_json: bool, **rights: Any
) -> None:
    """Make a key, and print it this once. Only its hash is kept."""
    from backstory.store.keys import Key, add_key, new_key_id

    now, settings = datetime.now(UTC), settings_for(database)
    grant = Grant(new_key_id(), name, owner or name, _stores(stores, settings), **rights)
    if grant.role and (grant.any_role or grant.admin):
        raise InputError("A key with a --role is an agent's, and takes no --any-role or --admin.")
    if grant.expires and grant.expires <= now:
        raise InputError("The key would have expired already, so none was made. Give a later time.")
    for store in grant.stores:
        open_served(settings, store)
    with open_served(settings, PRIVATE).write() as connection:
        secret = add_key(connection, grant, now)
    if as_json:
        print_json({"key": secret} | _fields(Key(grant, now, None)))
        return
    say(secret)
    notice(f"This is the key of {name}, to {', '.join(grant.stores)}. It cannot be shown again.")
    if PRIVATE in grant.stores and not settings.database:
        notice("That store has this machine's own sessions, and the key reads them. --store names another.")
    for store in (one for one in grant.stores if one not in settings.store_names):
        notice(f"To back up, export or search {store} from here, add `[stores.{store}]` to settings.toml.")


@keys.command("list")
@database_option
@options.json_option
def list_(database: str | None, as_json: bool) -> None:
    """List the keys, without their secrets."""
    from backstory.store.keys import list_keys

    with open_served(settings_for(database), PRIVATE).read() as connection:
        found = list_keys(connection)
    if as_json:
        print_json([_fields(key) for key in found])
    elif found:
        headings = ("id", "name", "owner", "stores", "rights", "state")
        table([Column(heading, overflow="fold") for heading in headings], map(_row, found))
    else:
        notice("No keys yet. `backstory keys create NAME` makes one.")


@keys.command()
@click.argument("name", metavar="NAME|ID", type=_name)
@database_option
@options.json_option
def revoke(name: str, database: str | None, as_json: bool) -> None:
    """Make a key useless from its next request on. What it wrote stays."""
    from backstory.store.keys import revoke_key

    with open_served(settings_for(database), PRIVATE).write() as connection:
        key = revoke_key(connection, name, datetime.now(UTC))
    if as_json:
        print_json(_fields(key))
    else:
        say_done(f"Revoked the key of {key.grant.name}, ", (key.grant.id, ID), ".")


def _stores(given: tuple[str, ...], settings: "Settings") -> tuple[str, ...]:
    listed = {name.casefold(): name for name in settings.store_names}
    names = [name.strip().casefold() for one in given for name in one.split(",")]
    if not all(name in listed or _NEW_STORE.fullmatch(name) for name in names):
        raise InputError("A store's name is at most 60 plain letters, digits, dashes and underscores.")
    return tuple(dict.fromkeys(listed.get(name, name) for name in names)) or (PRIVATE,)


def _fields(key: "Key") -> dict[str, Any]:
    return asdict(key.grant) | {
        "created": key.created,
        "revoked": key.revoked,
        "state": key.state(datetime.now(UTC)),
    }


def _row(key: "Key") -> list[str | tuple[str, str]]:
    grant, state = key.grant, key.state(datetime.now(UTC))
    rights = (
        "read" if grant.read_only else "write",
        grant.role and f"as {grant.role}",
        "any role" * grant.any_role,
        "admin" * grant.admin,
    )
    until = f" until {grant.expires.astimezone():%Y-%m-%d %H:%M}" if grant.expires else ""
    return [
        (grant.id, ID),
        grant.name,
        grant.owner,
        ", ".join(grant.stores),
        ", ".join(filter(None, rights)),
        state + until if state == "active" else (state, QUIET),
    ]
