from collections.abc import Sequence
from typing import Any

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, notice, print_json, say
from backstory.cli.wording import day, one_line
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.themes import Theme
from backstory.model.wording import count

_theme = click.argument("theme")
_members = click.argument("members", metavar="ID...", nargs=-1, required=True)


@click.group(invoke_without_command=True)
@options.project_option("Only those that reach into this project.")
@options.page_option
@options.agent_option
@options.json_option
def themes(project: str | Place | None, limit: int | None, caller: Caller, as_json: bool) -> None:
    """With no command, list them. A theme goes by its id, name or path, and `show` prints its page.

    \b
      backstory themes rename "Notify me" Back in stock alerts
      backstory themes remove passkeys s-4k2m7qzt3xw5a
    """
    if options.hands_on():
        return
    found = stores.reach(caller).call("themes", list[Theme], project=project)
    shown = found[: options.first_page(limit, as_json)]
    if as_json:
        print_json(shown)
        return
    for theme in shown:
        _draw(theme)
    if not found:
        notice("No themes yet. `backstory dream --apply` makes them, where sessions share a piece of work.")
    elif len(found) > len(shown):
        notice(f"And {len(found) - len(shown)} more. `--limit {len(found)}` lists them all.")


@themes.command()
@_theme
@click.argument("words", metavar="NAME", nargs=-1, required=True)
@options.agent_option
@options.json_option
def rename(words: Sequence[str], **given: Any) -> None:
    """Give a theme another name."""
    _perform("rename_theme", name=" ".join(words), **given)


@themes.command()
@_theme
@click.argument("others", metavar="OTHER...", nargs=-1, required=True)
@options.agent_option
@options.json_option
def merge(**given: Any) -> None:
    """Fold other themes into the first."""
    _perform("merge_themes", **given)


@themes.command()
@_theme
@_members
@click.option("--name", required=True, help="The new theme's name.")
@options.agent_option
@options.json_option
def split(**given: Any) -> None:
    """Move sessions and notes into a new theme."""
    _perform("split_theme", **given)


@themes.command()
@_theme
@_members
@options.agent_option
@options.json_option
def add(**given: Any) -> None:
    """Add sessions and notes."""
    _perform("add_to_theme", **given)


@themes.command()
@_theme
@_members
@options.agent_option
@options.json_option
def remove(**given: Any) -> None:
    """Take sessions and notes out. No dream puts them back."""
    _perform("remove_from_theme", **given)


def _perform(operation: str, caller: Caller, as_json: bool, **arguments: Any) -> None:
    theme = stores.reach(caller).call(operation, Theme, **arguments)
    if as_json:
        print_json(theme)
    else:
        _draw(theme)


def _draw(theme: Theme) -> None:
    about = dotted(
        (one_line(theme.name), "bold"),
        (one_line(", ".join(theme.projects)), PROJECT) if theme.projects else None,
        count(len(theme.sessions), "session"),
        count(len(theme.notes), "note") if theme.notes else None,
        (day(theme.time), QUIET),
    )
    say((theme.id, ID), "  ", about)
    if theme.summary:
        say(one_line(theme.summary), indent=2)
