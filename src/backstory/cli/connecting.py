"""Use a team's server from this machine."""

import os
import sys
from pathlib import Path

import click

from backstory.cli import options, stores
from backstory.cli.terminal import QUIET, can_ask, fields, notice, print_json, say, say_done, warn
from backstory.cli.wording import one_line, short_path
from backstory.home import data_folder
from backstory.model.errors import InputError
from backstory.model.scopes import Caller
from backstory.model.sharing import Shared
from backstory.model.wording import count

_TURNS_SHOWN = 12


@click.command()
@click.argument("url")
@click.option(
    "--folder",
    "folders",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Keep the work in this folder on the server. May be repeated.",
)
@click.option("--attach", is_flag=True, help="Attach it as well as mapping folders to it.")
@click.option("--name", help="What to call the store here. Without it: as on the server, or `team`.")
@click.option("--store", "there", metavar="NAME", help="Which of the key's stores. Without it: the first.")
@click.option(
    "--key", help="The key, or - for standard input. Without it: BACKSTORY_KEY, or it is asked for."
)
@click.option(
    "--resend", is_flag=True, help="Send the mapped transcripts again, as after a server's restore."
)
@options.json_option
def connect(
    url: str,
    folders: tuple[Path, ...],
    attach: bool,
    name: str | None,
    there: str | None,
    key: str | None,
    resend: bool,
    as_json: bool,
) -> None:
    """Without --folder the store is attached: searches also read it, so their queries go there, and
    nothing else does. With --folder, what is said in that folder is redacted and kept on the server.
    Run it again to add a folder or to give a new key.

    \b
    backstory connect https://memory.example.com
    backstory connect https://memory.example.com --folder ~/work
    """
    from backstory.local import connecting

    made = connecting.connect(
        Path(data_folder()),
        url,
        lambda saved: _key(key, saved),
        name=name,
        there=there,
        folders=folders,
        attach=attach,
        resend=resend,
    )
    if as_json:
        print_json(made)
        return
    say_done(f"Connected to {made.url} as {made.owner}. Here the store is called {made.name}.")
    if made.attached:
        sharing = "It is read-only." if made.read_only else "`backstory share ID` sends a note."
        notice(f"Searches also read it, and so send it their queries. {sharing}")
    if made.folders:
        listed = ", ".join(map(short_path, made.folders))
        if made.read_only:
            warn(f"The store is read-only: work in {listed} is briefed from it, and kept nowhere.")
        else:
            notice(f"Work in {listed} goes to it, with any of its transcripts that were not yet read.")


def _key(given: str | None, saved: str | None) -> str:
    if given == "-":
        return options.text_of(["-"])
    if key := given or os.environ.get("BACKSTORY_KEY") or saved:
        return key
    if can_ask():
        return str(click.prompt("Key", hide_input=True, err=True))
    if sys.stdin.isatty() or not (piped := options.text_of(["-"])):
        raise InputError("Give the key in BACKSTORY_KEY or on standard input. Nothing was changed.")
    return piped


@click.command()
@click.argument("store", required=False, metavar="[NAME|URL]")
@options.json_option
def disconnect(store: str | None, as_json: bool) -> None:
    """It takes the store out of the settings and deletes its key here. The server keeps what it has."""
    from backstory.local import connecting

    name, folders = connecting.disconnect(Path(data_folder()), store)
    if as_json:
        print_json({"name": name, "folders": folders})
        return
    say_done(f"Disconnected {name}. Its key works until it is revoked on the server.")
    if folders:
        listed = ", ".join(map(short_path, folders))
        notice(f"The transcripts of {listed}, earlier ones too, now stay on this machine. A vault is kept.")


@click.command()
@click.argument("id")
@click.option("--to", metavar="NAME", help="The server's store, if several are connected.")
@click.option("--dry-run", is_flag=True, help="Show what would go, and send nothing.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask first. Required without a terminal.")
@options.agent_option
@options.json_option
def share(id: str, to: str | None, dry_run: bool, yes: bool, caller: Caller, as_json: bool) -> None:
    """A note goes as it now stands, without its earlier versions or its evidence. A session goes with all
    its turns. A repeat adds nothing; after an edit, share it again.
    """
    from backstory.routing import sharing

    parcel = sharing.pack(stores.open_here(caller), id, to)
    shared = parcel.told()
    if not as_json:
        _draw(shared)
    if not dry_run:
        if not yes and (as_json or not can_ask()):
            raise InputError("Nothing was sent. To go ahead, add --yes.")
        if not yes and not click.confirm("Send it?", err=True):
            raise InputError("Nothing was sent.")
        shared = sharing.send(parcel)
    if as_json:
        print_json(shared)
    elif not dry_run:
        what = "the note" if shared.note else count(shared.sent, "turn")
        say_done(f"Sent {what}." if shared.sent else "The server had nothing to add.")


def _draw(shared: Shared) -> None:
    place, note = shared.project, shared.note
    known_by = (place.name, place.remote, place.root_commit) if place else ()
    rows = [("To", f"{shared.store}, at {shared.url}"), ("Project", ", ".join(filter(None, known_by)))]
    if note:
        task = note.task
        rows += [
            (note.kind.capitalize(), note.path + " (only you see it there)" * note.path.startswith("user/")),
            ("Text", note.text),
            ("Subject", note.subject or ""),
            ("Because", "; ".join(note.reasons)),
            ("Rejected", "; ".join(note.rejected)),
            ("Task", "; ".join(filter(None, (task.state, task.next_step, *task.blockers))) if task else ""),
        ]
    else:
        whole = f"{count(len(shared.turns), 'turn')}, with their commands, output and file paths"
        rows.append(("Session", f"{shared.id}: its title and {whole}"))
    fields(rows)
    for turn in shared.turns[:_TURNS_SHOWN]:
        say((f"{turn.speaker}: ", QUIET), one_line(turn.text, 100), indent=2)
    if len(shared.turns) > _TURNS_SHOWN:
        notice("`backstory share ID --dry-run --json` prints every turn in full.")
