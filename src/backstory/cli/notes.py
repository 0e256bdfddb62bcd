from collections.abc import Sequence
from typing import get_args

import click

from backstory.cli import options, stores
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, notice, print_json, say
from backstory.cli.wording import day, one_line
from backstory.model.errors import InputError
from backstory.model.notes import Layer, Note, NoteKind
from backstory.model.projects import Place
from backstory.model.scopes import Caller

KINDS = click.Choice(get_args(NoteKind), case_sensitive=False)
_KIND_NAMES = ", ".join(get_args(NoteKind))


@click.command(context_settings=options.FREE_TEXT)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option(
    "--kind",
    type=KINDS,
    metavar="KIND",
    help=f"{_KIND_NAMES}. Without it: fact, or the kind of the note that it supersedes.",
)
@click.option("--supersedes", metavar="ID", help="Retire this note, and take its place.")
@options.project_option("The project that it is about, in place of the current repository's.")
@click.option(
    "--layer",
    type=click.Choice(get_args(Layer), case_sensitive=False),
    metavar="LAYER",
    help="Whose it is: user, shared, agent (the role's) or project.",
)
@options.agent_option
@options.json_option
def remember(
    words: Sequence[str],
    kind: NoteKind | None,
    supersedes: str | None,
    project: str | Place | None,
    layer: Layer | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """Inside a repository the note is that project's; elsewhere all projects share it.
    `-` reads the text from standard input.

    \b
      backstory remember "Deploys go to Fly.io" --kind decision
      backstory remember "Never force-push" --kind rule --layer user
    """
    # A mistyped option must not end up in a note, but a sentence may begin with a dash.
    if flags := [word for word in words if word.startswith("--") and len(word.split()) == 1]:
        raise click.UsageError(
            f"No such option {flags[0]!r}. If it is part of the note, quote the whole text."
        )
    if project and layer not in (None, "project"):
        raise InputError(f"A note in the {layer} layer has no project. Drop --project or --layer.")
    transport = stores.reach(caller)
    if supersedes and not kind:
        from backstory.model.results import Detail

        old = transport.call("show", Detail, id=supersedes, limit=0).note
        kind = old.kind if old else None
    note = transport.call(
        "remember",
        Note,
        text=options.text_of(words),
        kind=kind or "fact",
        project=project or (options.here() if layer == "project" else options.repository_here()),
        layer=layer,
        supersedes=supersedes,
    )
    if as_json:
        print_json(note)
        return
    say(("✓ ", "green"), f"Saved {note.kind} ", (note.id, ID), " for ", (audience(note), PROJECT), ".")
    for id in note.supersedes:
        say("It supersedes ", (id, ID), ".", indent=2)


@click.command()
@click.option("--kind", type=KINDS, metavar="KIND", help=f"Only this kind: {_KIND_NAMES}.")
@options.project_option("Only this project's.")
@click.option("--retired", is_flag=True, help="Also list superseded and archived notes.")
@options.page_option
@options.agent_option
@options.json_option
def notes(
    kind: NoteKind | None,
    project: str | Place | None,
    retired: bool,
    limit: int | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """Notes of every project are listed, unless you name one."""
    found = stores.reach(caller).call(
        "notes", list[Note], kind=kind, project=project, retired=retired, limit=limit
    )
    page = found[: options.first_page(limit, as_json)]
    if as_json:
        print_json(page)
        return
    for note in page:
        status = None if note.status == "current" else (note.status, "red")
        about = dotted(
            (note.kind, "bold magenta"), (audience(note), PROJECT), (day(note.time), QUIET), status
        )
        say((note.id, ID), "  ", about)
        say(one_line(note.text, 300), indent=2)
    if len(found) > len(page):
        notice(f"\n{len(found) - len(page):,} more. `backstory notes --limit {len(found)}` lists them all.")
    elif not found and limit != 0:
        notice(f'No {f"{kind} " if kind else ""}notes yet. Save one with `backstory remember "TEXT"`.')


def audience(note: Note) -> str:
    layer = note.path.partition("/")[0]
    return note.project or {"user": "you, everywhere", "agents": f"the role {note.agent}"}.get(
        layer, "all projects"
    )
