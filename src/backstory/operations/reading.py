"""List and show what is stored."""

from sqlalchemy import ColumnElement, Connection, Table

from backstory.model.errors import InputError, NotFoundError
from backstory.model.history import GIT
from backstory.model.notes import Note, NoteKind
from backstory.model.projects import Place
from backstory.model.results import Detail, Session
from backstory.model.validation import Count, Name, Time
from backstory.operations.context import Context, operation
from backstory.operations.searching import standpoint_in
from backstory.operations.wrapping import wrapped_digest
from backstory.recall.code_checks import Checker, Verdict, labelled
from backstory.store import history, schema
from backstory.store.notes import find_note, holds, list_notes, true_at
from backstory.store.projects import require_project
from backstory.store.samples import DIGEST_SAMPLE, sample_turns

NEIGHBOURS = 3


@operation
def show(
    context: Context, *, id: Name, offset: Count = 0, limit: Count | None = None, here: Place | None = None
) -> Detail:
    """Show a note, a turn among its neighbours, or `limit` turns of a session from `offset`.

    `here` is where the caller works, against whose code and branch a note or a turn is checked.
    """
    caller, id, standpoint = context.caller, id.strip(), standpoint_in(context, here)
    with context.store.read() as connection:
        if note := find_note(connection, caller, id):
            [note] = labelled(connection, caller, [note.seen_at(context.clock())], standpoint)
            return Detail(note.id, note.kind, note=note, stale=note.stale)
        if turns := history.turn_among_neighbours(
            connection, caller, id, before=NEIGHBOURS, after=NEIGHBOURS
        ):
            texts = {turn.id: turn.text for turn in turns if turn.id == id}
            verdict = Checker(connection, caller, standpoint).of_turns(texts).get(id, Verdict())
            return Detail(id, "turn", turns=tuple(turns), stale=verdict.said)
        if session := history.find_session(connection, caller, id, by_start=True):
            turns = history.session_turns(connection, session.key, offset=offset, limit=limit)
            more = offset + len(turns) if offset + len(turns) < session.turns else None
            sample = sample_turns(connection, session, DIGEST_SAMPLE)
            digest = wrapped_digest(connection, caller, session, sample, context.clock())
            return Detail(
                session.id, "session", session=session, digest=digest, turns=tuple(turns), more=more
            )
    raise NotFoundError(f"No note, turn or session has the id {id!r}. A search gives the ids of its hits.")


@operation
def notes(
    context: Context,
    *,
    kind: NoteKind | None = None,
    project: Name | Place | None = None,
    retired: bool = False,
    pending: bool = False,
    limit: Count | None = None,
    as_of: Time | None = None,
    known_at: Time | None = None,
    stale: bool = False,
    here: Place | None = None,
) -> list[Note]:
    """List notes, the newest first. `retired` adds what no longer holds; `pending` keeps what waits.

    `as_of` lists what was true then, and `known_at` answers as the store would have then. `stale` keeps
    those whose code has since changed or gone, or was never merged, as seen from `here`.
    """
    if stale and (as_of or known_at):
        raise InputError("Notes are checked against today's code only. Drop the time, or `stale`.")
    standpoint = standpoint_in(context, here or project)
    table = schema.note_versions if known_at else schema.notes
    now = known_at or context.clock()
    with context.store.read() as connection:
        conditions = _in_project(connection, schema.notes, project)
        if kind:
            conditions.append(table.c.kind == kind)
        if pending:
            conditions.append(table.c.status == "pending")
        elif as_of:
            conditions.append(true_at(as_of, table))
        elif not retired:
            conditions.append(holds(now, table) | (table.c.status == "pending"))
        most = None if stale else limit
        found = list_notes(connection, context.caller, *conditions, limit=most, known_at=known_at)
        if not (as_of or known_at):
            found = labelled(connection, context.caller, found, standpoint)
    return [note.seen_at(now) for note in found if note.stale or not stale][:limit]


@operation
def sessions(
    context: Context,
    *,
    project: Name | Place | None = None,
    client: Name | None = None,
    limit: Count | None = None,
) -> list[Session]:
    """List sessions, the latest first."""
    with context.store.read() as connection:
        conditions = _in_project(connection, schema.sessions, project)
        conditions.append(schema.sessions.c.client == client if client else schema.sessions.c.client != GIT)
        return history.list_sessions(connection, context.caller, *conditions, limit=limit)


def _in_project(
    connection: Connection, table: Table, project: str | Place | None
) -> list[ColumnElement[bool]]:
    return [table.c.project_id == require_project(connection, project).id] if project else []
