"""List themes, and let a person put them right. Later dreams keep to what was done here."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.pages import write_page
from backstory.model.changes import Link
from backstory.model.errors import InputError, NotFoundError
from backstory.model.ids import NOTE, SESSION
from backstory.model.notes import Note, slug
from backstory.model.projects import Place
from backstory.model.themes import LONGEST_NAME, Page, Theme
from backstory.model.validation import Count, Line, Lines, Name
from backstory.operations.context import Context, operation
from backstory.operations.remembering import save_note
from backstory.operations.versions import archive_note, edit_note, supersede_note
from backstory.operations.writing import Writing, cleaned, writing
from backstory.store import history, schema
from backstory.store import themes as stored
from backstory.store.links import set_links
from backstory.store.notes import add_evidence, find_note, holds, list_notes, row_id
from backstory.store.projects import find_project


@operation
def themes(
    context: Context, *, project: Name | Place | None = None, limit: Count | None = None
) -> list[Theme]:
    """List the pieces of work, the latest first. With `project`, those that reach into it."""
    with context.store.read() as connection:
        found = list_notes(connection, context.caller, stored.IS_THEME, holds(context.clock()))
        if project:
            known = find_project(connection, project)
            here = stored.in_project(connection, [note.id for note in found], known.id if known else 0)
            found = [note for note in found if note.id in here]
        listed = stored.described(connection, context.caller, found)
    return sorted(listed, key=lambda theme: theme.time, reverse=True)[:limit]


@operation
def rename_theme(context: Context, *, theme: Name, name: Line) -> Theme:
    """Give a theme, known by its id, name or path, another name and with it another path."""
    with writing(context, "person") as write:
        note = edit_note(write, old := _theme(write, theme), path=_path(name := _checked(name)))
        _, newline, rest = old.text.partition("\n")
        # The page keeps its author, so that dreams go on writing one that is theirs.
        write.revise(note, cleaned(replace(note, text=f"# {name}{newline}{rest}")))
        return _described(write, note)


@operation
def merge_themes(context: Context, *, theme: Name, others: Lines) -> Theme:
    """Move all that the `others` include into a theme, which takes their place."""
    with writing(context, "person") as write:
        note = _theme(write, theme)
        merged = {one.id: one for one in (_theme(write, other) for other in others)}
        if note.id in merged or not merged:
            raise InputError("Name at least two different themes. Nothing was changed.")
        members = {id for one in (note.id, *merged) for id in stored.members_of(write.connection, one)[0]}
        for other in merged.values():
            supersede_note(write, other, write.note(note.id))
        return _include(write, note, members, *merged.values())


@operation
def split_theme(context: Context, *, theme: Name, members: Lines, name: Line) -> Theme:
    """Move some of a theme's sessions and notes into a new theme of this name, and return that."""
    with writing(context, "person") as write:
        note, name = _theme(write, theme), _checked(name)
        had, leaving = _leaving(write, note, members)
        if leaving == had:
            raise InputError("That would leave the theme empty. Nothing was changed. Rename it instead.")
        new = save_note(write, text=f"# {name}", kind="theme", path=_path(name))
        write.revise(new, replace(new, author="dream"))
        # What was taken out of the whole stays out of its part, where these links are retracted at once.
        _, barred = stored.members_of(write.connection, note.id)
        set_links(write.connection, new.id, [Link("includes", id) for id in sorted(barred)], write.now)
        _include(write, note, had - leaving)
        return _include(write, new, leaving, note)


@operation
def add_to_theme(context: Context, *, theme: Name, members: Lines) -> Theme:
    """Add sessions and notes, by their ids."""
    with writing(context, "person") as write:
        note = _theme(write, theme)
        had, _ = stored.members_of(write.connection, note.id)
        return _include(write, note, had | {_member(write, id) for id in members})


@operation
def remove_from_theme(context: Context, *, theme: Name, members: Lines) -> Theme:
    """Take sessions and notes out, for good. A theme that is left empty is archived."""
    with writing(context, "person") as write:
        note = _theme(write, theme)
        had, leaving = _leaving(write, note, members)
        left = _include(write, note, had - leaving)
        if leaving == had:
            archive_note(write, write.note(note.id))
        return left


def _theme(write: Writing, given: str) -> Note:
    given, key, path = given.strip(), schema.notes.c.key, schema.notes.c.path
    id = named.id if (named := find_note(write.connection, write.caller, given)) else given
    current = (write.connection, write.caller, stored.IS_THEME, holds(write.now))
    found = list_notes(*current, (key == id) | (path == _path(given))) or [
        note for note in list_notes(*current) if Page.read(note.text).name.casefold() == given.casefold()
    ]
    if not found:
        raise NotFoundError(
            f"There is no theme {given!r}. Nothing was changed. `backstory themes` lists them."
        )
    if len(found) > 1:
        ids = ", ".join(note.id for note in found)
        raise InputError(f"Several themes go by {given!r}. Nothing was changed. Name one of them: {ids}.")
    return found[0]


def _member(write: Writing, given: str) -> str:
    connection, caller, given = write.connection, write.caller, given.strip()
    if note := find_note(connection, caller, given):
        if not list_notes(connection, caller, schema.notes.c.key == note.id, stored.MAY_BE_INCLUDED):
            raise InputError(
                f"{note.id} is a theme, or a note that not everyone may see, so no theme can include it. "
                "Nothing was changed."
            )
        return note.id
    if session := history.find_session(connection, caller, given, by_start=True):
        return session.key
    raise NotFoundError(
        f"No session or note has the id {given!r}. Nothing was changed. `backstory sessions` lists sessions."
    )


def _leaving(write: Writing, theme: Note, given: Sequence[str]) -> tuple[set[str], set[str]]:
    had, _ = stored.members_of(write.connection, theme.id)
    leaving = {id if id in had else _member(write, id) for id in given}
    if not leaving:
        raise InputError("Name at least one session or note. Nothing was changed.")
    if strangers := sorted(leaving - had):
        raise InputError(f"{theme.path} does not include {', '.join(strangers)}. Nothing was changed.")
    return had, leaving


def _include(write: Writing, theme: Note, members: Collection[str], *sources: Note) -> Theme:
    """`sources` are the themes that members come from, which know their strands."""
    connection, note = write.connection, write.note(theme.id)
    set_links(connection, note.id, [Link("includes", id) for id in sorted(members)], write.now)
    if note.author == "dream":
        among = schema.notes.c.key.in_([id for id in members if id.startswith(NOTE)])
        notes = list_notes(connection, write.caller, among, stored.MAY_BE_INCLUDED, holds(write.now))
        anchors = {one.reference for source in (note, *sources) for one in source.evidence}
        keys = [id for id in members if id.startswith(SESSION)]
        written = write_page(CueIndex(connection, write.caller), keys, notes, anchors, Page.read(note.text))
        write.revise(note, cleaned(replace(note, text=written.page.text)))
        add_evidence(connection, row_id(connection, note.id), written.evidence)
    return _described(write, note)


def _described(write: Writing, theme: Note) -> Theme:
    return stored.described(write.connection, write.caller, [write.note(theme.id)])[0]


def _checked(name: str) -> str:
    if not 0 < len(name := " ".join(name.split()).strip("# ")) <= LONGEST_NAME:
        raise InputError(f"A theme's name has 1 to {LONGEST_NAME} characters. Nothing was changed.")
    return name


def _path(name: str) -> str:
    return f"themes/{slug(name)}.md"
