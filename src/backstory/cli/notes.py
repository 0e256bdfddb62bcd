from collections.abc import Sequence
from datetime import datetime
from typing import get_args

import click

from backstory.cli import options, stores
from backstory.cli.staleness import draw_stale, freshen
from backstory.cli.terminal import ID, PROJECT, QUIET, dotted, notice, print_json, say, say_done
from backstory.cli.times import Time
from backstory.cli.wording import day, one_line
from backstory.model.errors import InputError
from backstory.model.notes import Layer, Note, NoteKind
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.model.themes import Page

KINDS = click.Choice(get_args(NoteKind), case_sensitive=False)
_KIND_NAMES = ", ".join(get_args(NoteKind))

subject_option = click.option(
    "--subject", metavar="KEY", help="What it gives the value of. A later note with this key replaces it."
)
reason_option = click.option(
    "--reason", "reasons", metavar="TEXT", multiple=True, help="Why. Repeat for more."
)
rejected_option = click.option(
    "--rejected", metavar="TEXT", multiple=True, help="An alternative that was turned down. Repeat for more."
)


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
@subject_option
@reason_option
@rejected_option
@click.option("--valid-from", type=Time(), help="Since when it has been true. Without it: now.")
@click.option("--expires", type=Time(ahead=True), help="When it stops holding: a date, friday or 30d.")
@click.option(
    "--path", metavar="PATH", help="Its path, such as projects/shop/deploys.md, which sets its scope."
)
@options.agent_option
@options.json_option
def remember(
    words: Sequence[str],
    kind: NoteKind | None,
    supersedes: str | None,
    project: str | Place | None,
    layer: Layer | None,
    subject: str | None,
    reasons: tuple[str, ...],
    rejected: tuple[str, ...],
    valid_from: datetime | None,
    expires: datetime | None,
    path: str | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """Inside a repository the note is that project's; elsewhere all projects share it.
    `-` reads the text from standard input.

    \b
      backstory remember "Deploys go to Fly.io" --kind decision --subject deploys
      backstory remember "Never force-push" --kind rule --layer user
    """
    if path and layer:
        raise InputError("A path sets the layer. Drop --path or --layer.")
    if project and layer not in (None, "project"):
        raise InputError(f"A note in the {layer} layer has no project. Drop --project or --layer.")
    transport = stores.reach(caller)
    note = transport.call(
        "remember",
        Note,
        text=note_text(words),
        kind=kind,
        project=project or (options.here() if layer == "project" else options.repository_here()),
        layer=layer,
        supersedes=supersedes,
        subject=subject,
        reasons=reasons,
        rejected=rejected,
        valid_from=valid_from,
        expires=expires,
        path=path,
    )
    freshen(transport, project)  # the code as the note knew it
    if as_json:
        print_json(note)
        return
    say_done(f"Saved {note.kind} ", (note.id, ID), " for ", (audience(note), PROJECT), ".")
    for id in note.supersedes:
        say("It supersedes ", (id, ID), ".", indent=2)
    if note.superseded_by:
        say("It is history: ", (note.superseded_by, ID), " came after it.", indent=2)
    if note.close:
        say("\nClose to it, and still current:")
        for close in note.close:
            say((close.id, ID), "  ", one_line(close.text, 200), indent=2)
        notice(f"If it replaces one of them, run `backstory archive ID --by {note.id}`.")


@click.command()
@click.option("--kind", type=KINDS, metavar="KIND", help=f"Only this kind: {_KIND_NAMES}.")
@options.project_option("Only this project's.")
@click.option("--retired", is_flag=True, help="Also list superseded, archived and expired notes.")
@click.option("--stale", is_flag=True, help="Only notes whose code has changed, gone or was never merged.")
@click.option("--as-of", type=Time(end_of_day=True), help="What was true then, by what is known now.")
@click.option("--known-at", type=Time(end_of_day=True), help="What this would have listed then.")
@options.page_option
@options.agent_option
@options.json_option
def notes(
    kind: NoteKind | None,
    project: str | Place | None,
    retired: bool,
    stale: bool,
    as_of: datetime | None,
    known_at: datetime | None,
    limit: int | None,
    caller: Caller,
    as_json: bool,
) -> None:
    """Notes of every project are listed, unless you name one."""
    transport = stores.reach(caller)
    freshen(transport, project)
    found = transport.call(
        "notes",
        list[Note],
        kind=kind,
        project=project,
        retired=retired,
        stale=stale,
        here=project if isinstance(project, Place) else options.here(),
        limit=limit,
        as_of=as_of,
        known_at=known_at,
    )
    page = found[: options.first_page(limit, as_json)]
    if as_json:
        print_json(page)
        return
    for note in page:
        draw_listed(note)
    if len(found) > len(page):
        notice(f"\n{len(found) - len(page):,} more. `backstory notes --limit {len(found)}` lists them all.")
    elif not found and stale:
        notice("No note is known to be stale.")
    elif not found and (as_of or known_at):
        notice("No notes held then.")
    elif not found and limit != 0:
        notice(f'No {f"{kind} " if kind else ""}notes yet. Save one with `backstory remember "TEXT"`.')


def note_text(words: Sequence[str]) -> str:
    # A mistyped option must not end up in a note, but a sentence may begin with a dash.
    if flags := [word for word in words if word.startswith("--") and len(word.split()) == 1]:
        raise click.UsageError(
            f"No such option {flags[0]!r}. If it is part of the note, quote the whole text."
        )
    return options.text_of(words)


def draw_listed(note: Note, indent: int = 0) -> None:
    status = None if note.status == "current" else (note.status, "red")
    about = dotted(
        (note.kind, "bold magenta"), (audience(note), PROJECT), (day(note.valid_from), QUIET), status
    )
    say((note.id, ID), "  ", about, indent=indent)
    gist = Page.read(note.text).index_line("").strip() if note.kind == "theme" else note.text
    say(one_line(gist, 300), indent=indent + 2)
    draw_stale(note.stale, indent + 2)


def audience(note: Note) -> str:
    layer = note.path.partition("/")[0]
    return note.project or {"user": "you, everywhere", "agents": f"the role {note.agent}"}.get(
        layer, "all projects"
    )
