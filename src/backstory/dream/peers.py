"""Find the notes that say what a new one says, at a cost that a large store does not raise without end."""

from collections.abc import Callable, Hashable, Sequence

from sqlalchemy import ColumnElement, select

from backstory.dream.step import Snapshot
from backstory.model.notes import Note, folder_of
from backstory.store.database import in_chunks
from backstory.store.notes import has_text, holds, list_notes
from backstory.store.projects import find_project
from backstory.store.schema import notes
from backstory.store.visibility import visible

MOST_COMPARED = 2000


def peers_of(
    snapshot: Snapshot, new: Sequence[Note], key: Callable[[str], Hashable], *, anywhere: bool = False
) -> list[Note]:
    """Return the current notes whose text has the key of a new one's, with those themselves.

    Other wordings are found among the newest of a project and kind, or with `anywhere` of the store. The
    very same text is found at any age.
    """
    connection, wanted = snapshot.connection, {key(note.text) for note in new}
    listed = select(notes.c.key, notes.c.text).where(holds(snapshot.now), visible(notes, snapshot.caller))
    if anywhere:
        last = connection.scalar(select(notes.c.id).order_by(notes.c.id.desc()).limit(1)) or 0
        queries = [listed.where(notes.c.id > last - MOST_COMPARED)] if new else []
    else:
        newest = listed.order_by(notes.c.valid_from.desc()).limit(MOST_COMPARED)
        shelves = {(note.project, note.kind) for note in new}
        queries = [newest.where(in_project(snapshot, name), notes.c.kind == kind) for name, kind in shelves]
    found = {id for query in queries for id, text in connection.execute(query) if key(text) in wanted}
    for text in {note.text for note in new}:
        found.update(connection.scalars(listed.where(has_text(text))))
    return [
        note
        for chunk in in_chunks(sorted(found))
        for note in list_notes(connection, snapshot.caller, notes.c.key.in_(chunk))
    ]


def coming_notes(snapshot: Snapshot) -> list[Note]:
    """What this dream's earlier steps add, as it will be stored. Each is at version 0."""
    coming = []
    for new in snapshot.proposed:
        if (
            new.action == "add"
            and new.kind
            and new.text
            and new.valid_from
            and not (new.waits or new.supersedes)
        ):
            layer = new.layer or ("project" if new.project else "shared")
            path = new.path or folder_of(layer, new.kind, new.project, snapshot.caller.agent)
            note = Note(
                *(new.note, new.kind, new.text, path, "current", new.project, None, "dream", 0),
                *(new.valid_from, new.valid_from, None),
                subject=new.subject,
                reasons=new.reasons or (),
                rejected=new.rejected or (),
                evidence=new.evidence,
            )
            coming.append(note)
    return coming


def revised_ids(snapshot: Snapshot) -> set[str]:
    """The notes that this dream's earlier steps rewrite or retire."""
    # An edit that brings no text only sets links.
    changes = (one for one in snapshot.proposed if one.action != "edit" or one.text is not None)
    ids = (change.supersedes if change.action == "add" else change.note for change in changes)
    return set(filter(None, ids))


def in_project(snapshot: Snapshot, name: str | None) -> ColumnElement[bool]:
    project = find_project(snapshot.connection, name)
    return notes.c.project_id == (project.id if project else None)
