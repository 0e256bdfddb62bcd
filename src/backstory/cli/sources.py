import os
import re
from collections.abc import Sequence
from pathlib import Path

import click

from backstory.cli import options
from backstory.cli.terminal import PROJECT, can_ask, fields, notice, print_json, say, say_done
from backstory.home import data_folder
from backstory.local import sources as outside
from backstory.model.errors import InputError
from backstory.routing.mapping import mapped_store
from backstory.routing.outside.tokens import Tokens
from backstory.settings import PRIVATE, load_settings


@click.group(invoke_without_command=True)
@options.json_option
def sources(as_json: bool) -> None:
    """A source is another MCP server's search tool. A search that you or an agent asks for reads it too,
    and so sends it the query. Hooks and briefs never do, and nothing of it is stored.
    """
    if options.hands_on():
        return
    found = outside.list_sources(Path(data_folder()))
    if as_json:
        print_json(found)
        return
    for source in found:
        _draw(source)
    if not found:
        notice("No source is attached. `backstory sources add --help` says how to attach one.")


@sources.command()
@click.argument("name")
@click.argument("server", metavar="URL | -- COMMAND...", nargs=-1, required=True)
@click.option("--tool", metavar="NAME", help="The tool that searches. Without it: the one named for that.")
@click.option("--query-argument", metavar="NAME", help="The tool's argument that takes the query.")
@click.option("--argument", "fixed", multiple=True, metavar="NAME=VALUE", help="Give the tool this as well.")
@click.option(
    "--env",
    "variables",
    multiple=True,
    metavar="NAME[=VALUE]",
    help="Save this variable for the command. Without a value: as it is set now.",
)
@click.option("--key", metavar="KEY", help="Save a bearer token for the URL. - reads or asks for it.")
@click.option("--key-header", metavar="NAME", help="Send the key as this header, in place of a bearer token.")
@click.option("--seconds", type=click.FloatRange(0.1, 120), metavar="N", help="The deadline. Without it: 10.")
@click.option(
    "--store", "stores", multiple=True, metavar="NAME", help="Attach it here, not to this folder's store."
)
@click.option("--agent", "agents", multiple=True, metavar="ROLE", help="Let this role's searches ask it too.")
@options.json_option
def add(
    name: str,
    server: tuple[str, ...],
    fixed: tuple[str, ...],
    variables: tuple[str, ...],
    key: str | None,
    key_header: str | None,
    stores: tuple[str, ...],
    as_json: bool,
    **chosen: object,
) -> None:
    """Attach a server, once its tool is checked. Run it again to change one.

    \b
      backstory sources add wiki https://wiki.example.com/mcp --key -
      backstory sources add papers --env PAPERS_TOKEN -- papers-mcp --stdio
    """
    data, is_url = Path(data_folder()), "://" in server[0]
    if is_url and (server[1:] or variables):
        raise click.UsageError("A URL takes no arguments and no --env. For its token, give --key.")
    if (key and not is_url) or (key_header and not key):
        raise click.UsageError("--key is for a URL, and --key-header for a key. A command takes --env.")
    if unnamed := [one for one in fixed if "=" not in one]:
        raise click.UsageError(f"Write --argument as {unnamed[0]}=VALUE.")
    given = chosen | {
        "url" if is_url else "command": server[0] if is_url else _from_anywhere(server),
        "arguments": dict(one.split("=", 1) for one in fixed),
        "stores": stores or [mapped_store(load_settings(data), options.current_folder()) or PRIVATE],
    }
    tokens = Tokens(dict(map(_variable, variables)), _headers(key, key_header) if key else {})
    added = outside.add_source(data, name, {field: its for field, its in given.items() if its}, tokens)
    if as_json:
        print_json(added)
        return
    _draw(added)
    notice("Searches now also read it, and so send it their queries.")


@sources.command()
@click.argument("name")
@options.json_option
def remove(name: str, as_json: bool) -> None:
    """Stop asking a source, and delete its saved tokens."""
    outside.remove_source(Path(data_folder()), name)
    if as_json:
        print_json({"name": name})
    else:
        say_done(f"Removed {name}.")


def _from_anywhere(command: Sequence[str]) -> list[str]:
    """A source runs in the home folder. A bare word may be a package's name, so it is left alone."""
    return [str(Path(word).absolute()) if re.match(r"\.\.?(?:[/\\]|$)", word) else word for word in command]


def _variable(given: str) -> tuple[str, str]:
    name, is_given, value = given.partition("=")
    if not name or not (is_given or name in os.environ):
        raise InputError("--env names a variable that is not set. Export it first. Nothing was changed.")
    return name, value if is_given else os.environ[name]


def _headers(key: str, header: str | None) -> dict[str, str]:
    if key == "-":
        key = click.prompt("Key", hide_input=True, err=True) if can_ask() else options.text_of(["-"])
    if not ((key := key.strip()) and key.isascii() and key.isprintable()):
        raise InputError("A key is one line of ASCII. Nothing was changed.")
    return {header: key} if header else {"Authorization": f"Bearer {key}"}


def _draw(source: outside.ListedSource) -> None:
    say((source.name, PROJECT))
    rows = [
        ("Server", source.server),
        ("Tool", f"{source.tool}({source.query_argument}), within {source.seconds:g} seconds"),
        ("Stores", ", ".join(source.stores)),
        ("Roles", ", ".join(source.agents)),
        ("Tokens", ", ".join(source.tokens)),
    ]
    fields(rows, indent=2)
