"""Options and arguments that several commands share, and their translation for the operations."""

import os
import sys
from collections.abc import Callable, Sequence
from difflib import get_close_matches
from typing import Any, TypeVar

import click

from backstory.cli.terminal import notice
from backstory.home import expanded
from backstory.model.errors import InputError
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.repositories.places import locate

Command = TypeVar("Command", bound=Callable[..., Any])

FIRST_PAGE = 20
MAX_STDIN = 2_000_000
# Keys in click's `meta`, by which options that every command shares reach `stores.seated`.
STORE, FOLDER = "backstory.store", "backstory.folder"

# For commands whose text may look like an option. `-h` would take the h out of `ls -lh`.
FREE_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
_role_option = click.option(
    "--agent",
    "caller",
    metavar="ROLE",
    envvar="BACKSTORY_AGENT",
    show_envvar=True,
    callback=lambda _context, _option, role: Caller(agent=(role or "").strip() or None),
    help="Act as a role, such as reviewer, which has notes of its own.",
)
store_option = click.option(
    "--store",
    metavar="NAME",
    expose_value=False,
    callback=lambda context, _option, name: name is None or context.meta.update({STORE: _store(name)}),
    help="Use this store, in place of the current folder's.",
)
client_option = click.option(
    "--client",
    metavar="CLIENT",
    callback=lambda _context, _option, name: name and name.strip().lower().replace(" ", "-"),
    help="Only this client, such as claude-code or codex.",
)
page_option = click.option(
    "--limit",
    type=click.IntRange(min=0),
    metavar="N",
    help=f"How many to list. Without it: {FIRST_PAGE}, or all with --json.",
)


def agent_option(command: Command) -> Command:
    """Who asks, and of which store."""
    return _role_option(store_option(command))


def hands_on() -> bool:
    """Whether a group's subcommand follows. If so, the options typed before it count as its own."""
    context = click.get_current_context()
    if context.invoked_subcommand:
        typed = {name: _as_typed(value) for name, value in context.params.items()}
        context.default_map = {context.invoked_subcommand: typed}
    return bool(context.invoked_subcommand)


def _as_typed(value: object) -> object:
    if isinstance(value, Caller):
        return value.agent
    return value.folder if isinstance(value, Place) else value


def _store(name: str) -> str:
    if not name.strip():
        raise click.BadParameter("Give a store's name. `backstory stores` lists them.")
    return name.strip()


def project_option(help: str) -> Callable[[Command], Command]:
    return click.option("--project", metavar="NAME|FOLDER", type=name_or_folder, help=help)


def name_or_folder(given: str) -> str | Place:
    """A bare word is a name even where a folder has it, so that it means the same everywhere."""
    if not given.strip():
        raise ValueError("Give a project's name, or a folder such as `.`")
    path = expanded(given)  # pathlib would drop the ./ that marks a folder
    has_separator = "/" in path or os.sep in path
    if os.path.isabs(path) or path in (".", "..") or (has_separator and os.access(path, os.F_OK)):  # noqa: PTH117
        click.get_current_context().meta[FOLDER] = os.path.abspath(path)  # noqa: PTH100
        return locate(path)
    if has_separator and path.startswith("."):
        raise ValueError(f"There is no folder {given!r}.")
    return given


def current_folder() -> str:
    try:
        return os.getcwd()  # noqa: PTH109
    except FileNotFoundError:
        return ""


def here() -> Place:
    return locate(current_folder())


def repository_here() -> Place | None:
    place = here()
    return place if place.remote or place.root_commit or place.branch or place.worktree else None


def text_of(words: Sequence[str]) -> str:
    """Join what was typed, or read standard input for a lone `-`."""
    if list(words) != ["-"]:
        return " ".join(words)
    piped = sys.stdin.buffer.read(MAX_STDIN + 1)
    if len(piped) > MAX_STDIN:
        raise InputError(f"Standard input is over the limit of {MAX_STDIN:,} bytes. Give a part of it.")
    return piped.decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()


def mention_mistyped_options(words: Sequence[str]) -> None:
    options = [name for option in click.get_current_context().command.params for name in option.opts]
    for word in words:
        near = get_close_matches(word.partition("=")[0], options, n=1, cutoff=0.85)
        if word.startswith("--") and near and near[0] != word:
            notice(f"Took {word} as text. Did you mean the option {near[0]}?")


def first_page(limit: int | None, as_json: bool) -> int | None:
    return FIRST_PAGE if limit is None and not as_json else limit
