"""Make one change of a dream, and take it back."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from backstory.dream.sifting import CONTENT
from backstory.model.changes import Change, Link
from backstory.model.code import ON_BRANCH
from backstory.model.errors import ConflictError
from backstory.model.notes import Note
from backstory.operations.context import Context
from backstory.operations.placing import require_free, scope_of
from backstory.operations.remembering import save_note
from backstory.operations.versions import archive_note, edit_note, supersede_note
from backstory.operations.writing import Writing
from backstory.store import notes as stored
from backstory.store.database import among
from backstory.store.links import links_of, set_links
from backstory.store.schema import notes, sessions


@dataclass(frozen=True, slots=True)
class Standing:
    """All that a change can alter of a note."""

    version: int
    superseded_by: str | None
    links: tuple[Link, ...]


@dataclass(frozen=True, slots=True)
class Effect:
    note: str
    before: Standing | None
    """None where the change made the note."""
    after: Standing


class Approved(Writing):
    """A dream's writing that the person has asked for, change by change."""

    def __init__(self, context: Context, connection: Connection) -> None:
        super().__init__(context, connection, "dream")

    def needs_approval(self, *touched: Note) -> bool:
        return False


def altered_by(write: Writing, change: Change) -> list[Note]:
    """The notes whose words or status a change may alter. One with a subject retires that subject's last."""
    if change.action == "edit" and all(getattr(change, name) is None for name in CONTENT):
        return []
    ids = [change.note, change.supersedes or ""]
    named = stored.list_notes(write.connection, write.caller, notes.c.key.in_(ids))
    subjects = {change.subject} | {note.subject for note in named if note.id == change.supersedes}
    peers = notes.c.subject.in_(subjects - {None}), notes.c.key.not_in(ids)
    found = stored.list_notes(write.connection, write.caller, *peers) if any(subjects) else []
    projects = {change.project, *(note.project for note in named)}
    return named + [note for note in found if note.project in projects]


def make(write: Writing, change: Change, coming: Collection[str]) -> list[Effect]:
    """`coming` are the notes that this transaction is about to add, and that may be linked to."""
    ids = {change.note, *(note.id for note in altered_by(write, change))}
    before = _standings(write, ids)
    if change.action == "add":
        _add(write, change)
    elif change.action == "archive":
        archive_note(write, write.note(change.note))
    elif change.action == "supersede":
        supersede_note(write, write.note(change.note), write.note(change.by or ""))
        stored.add_evidence(
            write.connection, stored.row_id(write.connection, change.by or ""), change.evidence
        )
    else:
        note = write.note(change.note)
        edited = edit_note(write, note, **{name: getattr(change, name) for name in CONTENT})
        if edited.version != note.version:
            stored.add_evidence(write.connection, stored.row_id(write.connection, note.id), change.evidence)
    if change.links is not None:
        there = _existing(write.connection, {link.target for link in change.links})
        linked = [link for link in change.links if link.target in there or link.target in coming]
        _relink(write, change.note, linked)
    after = _standings(write, ids)
    return [Effect(id, before.get(id), after[id]) for id in sorted(after) if after[id] != before.get(id)]


def _add(write: Writing, change: Change) -> None:
    if _existing(write.connection, {change.note}):
        raise ConflictError("Another dream has added it since.")
    save_note(
        write,
        id=change.note,
        text=change.text or "",
        kind=change.kind,
        project=change.project,
        layer=change.layer,
        path=change.path,
        supersedes=change.supersedes,
        subject=change.subject,
        reasons=change.reasons or (),
        rejected=change.rejected or (),
        valid_from=change.valid_from,
        evidence=change.evidence,
        waits=change.waits,
        merges=False,
    )


def _existing(connection: Connection, keys: set[str]) -> set[str]:
    return {key for t in (notes, sessions) for key in among(connection, select(t.c.key), t.c.key, keys)}


def _standings(write: Writing, ids: Collection[str]) -> dict[str, Standing]:
    found = stored.list_notes(write.connection, write.caller, notes.c.key.in_(ids))
    return {note.id: Standing(note.version, note.superseded_by, _ties(write, note.id)) for note in found}


def _ties(write: Writing, id: str) -> tuple[Link, ...]:
    """The branch that a note was made on is kept among its links, and is no dream's to change."""
    linked = links_of(write.connection, write.caller, [id])[id]
    return tuple(link for link in linked if link.relation != ON_BRANCH)


def _relink(write: Writing, id: str, ties: Sequence[Link]) -> None:
    branches = [
        one for one in links_of(write.connection, write.caller, [id])[id] if one.relation == ON_BRANCH
    ]
    set_links(write.connection, id, [*branches, *ties], write.now)


def move(write: Writing, effects: Sequence[Effect], *, back: bool) -> None:
    """Undo a change, or make it again. If one of its notes says something else by now, nothing is written."""
    moves = []
    for effect in effects:
        note, versions = write.note(effect.note), stored.list_versions(write.connection, effect.note)
        after = _as_it_stood(write, versions, effect.after)
        # Only `forget` destroys, so a note that is taken back is archived as one that never held.
        unmade = replace(after[0], status="archived", valid_to=after[0].valid_from, superseded_by=None)
        before = _as_it_stood(write, versions, effect.before) if effect.before else (unmade, [])
        (was, had), (due, links) = (after, before) if back else (before, after)
        has = _ties(write, note.id)
        if (stored.state_of(note), note.superseded_by, {*has}) != (
            stored.state_of(was),
            was.superseded_by,
            {*had},
        ):
            raise ConflictError(f"{note.path} was edited since.")
        if write.caller.is_agent:
            write.require_authority(note, due)
        if due.path != note.path:
            require_free(write.connection, write.caller, due.path, but=note.id)
        write.require_room(due, scope_of(write.connection, note))
        moves.append((note, due, links, write.note(due.superseded_by) if due.superseded_by else None))
    for note, due, links, successor in moves:
        write.revise(note, due)
        _relink(write, note.id, links)
        if due.superseded_by != note.superseded_by:
            stored.retract_links(write.connection, stored.SUPERSEDES, note.id, write.now)
            if successor:
                write.point(note, successor)


def _as_it_stood(write: Writing, versions: Sequence[Note], standing: Standing) -> tuple[Note, list[Link]]:
    there = _existing(write.connection, {link.target for link in standing.links})
    note = replace(versions[standing.version - 1], superseded_by=standing.superseded_by)
    return note, [link for link in standing.links if link.target in there]
