"""What clients run. The `backstory` program dispatches these itself, ahead of every heavy import."""

import os

import click

from backstory.cli import options, stores
from backstory.model.scopes import Caller

_home_option = click.option("--home", metavar="FOLDER", help="The data folder, in place of BACKSTORY_HOME.")


@click.command()
@click.argument("client")
@_home_option
def hook(client: str, home: str | None) -> None:
    """It reads the client's JSON on standard input, prints JSON or nothing, and always exits 0.
    CLIENT is claude-code, codex, gemini-cli, opencode, cursor, hermes or openclaw. `backstory setup`
    wires it in.
    """
    from backstory.hook import run_hook

    _export(BACKSTORY_HOME=home)
    run_hook([client])


@click.command()
@_home_option
@click.option(
    "--manage",
    is_flag=True,
    help="Serve the tools that act for you instead: review, forget, projects, export, import and vault sync.",
)
@options.agent_option
def mcp(home: str | None, manage: bool, caller: Caller) -> None:
    """`backstory setup` registers it with the clients that it knows. For any other, give
    `backstory mcp` as the server's command.
    """
    from backstory.mcp import serve_managing, serve_stdio

    _export(BACKSTORY_HOME=home, BACKSTORY_AGENT=caller.agent)
    if manage:
        serve_managing(stores.seated(caller))
    else:
        serve_stdio(stores.seated().store)


def _export(**variables: str | None) -> None:
    os.environ.update({name: value for name, value in variables.items() if value})
