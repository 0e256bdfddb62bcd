from collections.abc import Sequence
from typing import Any

import click

from backstory.cli import backups, options, stores
from backstory.cli.notes import KINDS, note_text, reason_option, rejected_option, subject_option
from backstory.cli.tasks import draw_progress
from backstory.cli.terminal import ID, QUIET, can_ask, dotted, notice, print_json, say, say_done
from backstory.cli.times import Time
from backstory.cli.wording import moment, one_line
from backstory.model.errors import BackstoryError, InputError
from backstory.model.notes import AUTHORS, Note
from backstory.model.scopes import Caller

_NUMBER = click.IntRange(min=1)
_COLOURS = {"+": "green", "-": "red", "@": QUIET}
_read_option = click.option(
    "--version", type=_NUMBER, metavar="N", help="The version that you read. Refuse if there is a later one."
)


@click.command(context_settings=options.FREE_TEXT)
@click.argument("id")
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--kind", type=KINDS, metavar="KIND", help="Make it another kind of note.")
@click.option("--path", metavar="PATH", help="Move it. The path sets its scope.")
@subject_option
@reason_option
@rejected_option
@click.option("--expires", metavar="TIME", help="When it stops holding: a date, friday, 30d or never.")
@_read_option
@options.agent_option
@options.json_option
def edit(
    id: str, words: Sequence[str], version: int | None, caller: Caller, as_json: bool, **given: Any
) -> None:
    """With nothing but the id, the text opens in your editor. `-` reads it from standard input.
    --reason and --rejected replace the note's own, and "" clears them or the subject.

    An edit corrects a note. When the facts have changed, use `remember --supersedes`,
    so that --as-of still knows what held before.
    """
    changes = {name: value for name, value in given.items() if value not in (None, ())}
    if (expires := changes.get("expires")) is not None:
        never = expires.strip().lower() in ("never", "")
        changes["expires"] = "never" if never else Time(ahead=True).convert(expires, None, None)
    if words:
        changes["text"] = note_text(words)
    transport = stores.reach(caller)
    before = transport.call("history", list[Note], id=id)[-1]
    typed = None
    if not changes:
        if not can_ask():
            raise InputError("Nothing to change. Give the new text, `-` for standard input, or an option.")
        changes["text"] = typed = click.edit(f"{before.text}\n", extension=".md")
        version = version or before.version
        # The resident may have left while the editor was open.
        transport = stores.reach(caller)
    try:
        note = transport.call("edit", Note, id=id, version=version, **changes)
    except BackstoryError:
        if typed:
            notice("What you wrote was not saved. Here it is:")
            say(typed)
        raise
    _report(note, "Nothing changed in" if note.version == before.version else "Edited", as_json)


@click.command()
@click.argument("id")
@options.agent_option
@options.json_option
def history(id: str, caller: Caller, as_json: bool) -> None:
    """The oldest comes first."""
    versions = stores.reach(caller).call("history", list[Note], id=id)
    if as_json:
        print_json(versions)
        return
    for note in versions:
        status = f"superseded by {note.superseded_by}" if note.superseded_by else note.status
        author = "your words" if note.author == "person" else f"{AUTHORS[note.author]}'s words"
        say(
            dotted((f"version {note.version}", "bold"), (moment(note.time), QUIET), status, author, note.path)
        )
        say(one_line(note.text, 300), indent=2)
        if task := note.task:
            say(dotted(task.state, task.holder and f"held by {one_line(task.holder)}"), indent=2)
            draw_progress(task)


@click.command()
@click.argument("id")
@click.argument("old", type=_NUMBER, required=False)
@click.argument("new", type=_NUMBER, required=False)
@options.agent_option
@options.json_option
def diff(id: str, old: int | None, new: int | None, caller: Caller, as_json: bool) -> None:
    """OLD and NEW are version numbers. NEW is the latest, and OLD the one before it, unless given."""
    text = stores.reach(caller).call("diff", str, id=id, old=old, new=new)
    if as_json:
        print_json({"diff": text})
        return
    for line in text.splitlines():
        say((line, _COLOURS.get(line[:1], "")))
    if not text:
        notice("There is no difference.")


@click.command()
@click.argument("id")
@click.option("--by", metavar="ID", help="This note supersedes it, and searches lead there.")
@_read_option
@options.agent_option
@options.json_option
def archive(id: str, by: str | None, version: int | None, caller: Caller, as_json: bool) -> None:
    """It is kept, and `backstory restore` brings it back. Only `backstory forget` erases."""
    name, more = ("supersede", {"by": by}) if by else ("archive", {})
    _report(stores.reach(caller).call(name, Note, id=id, version=version, **more), "Retired", as_json)


@click.command()
@click.argument("id", metavar="[ID|FILE]", required=False)
@click.option("--version", type=_NUMBER, metavar="N", help="Bring back what this version said.")
@click.option("--yes", "-y", is_flag=True, help="Replace the store without asking first.")
@options.agent_option
@options.json_option
def restore(id: str | None, version: int | None, yes: bool, caller: Caller, as_json: bool) -> None:
    """A note is current again. One that had superseded it stays current too, until you archive it.

    A FILE from `backstory backup` replaces the whole store, which is kept beside it. With neither ID nor
    FILE, the latest backup in the store's folder does.
    """
    if id is not None and not backups.names_a_file(id):
        _report(stores.reach(caller).call("restore", Note, id=id, version=version), "Restored", as_json)
    elif version or caller.agent:
        raise click.UsageError("--version and --agent go with a note's id. Nothing was changed.")
    else:
        backups.restore_store(id, yes, as_json)


def _report(note: Note, done: str, as_json: bool) -> None:
    if as_json:
        print_json(note)
    else:
        say_done(f"{done} ", (note.id, ID), f". It is {note.status}, at version {note.version}.")
