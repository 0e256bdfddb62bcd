"""Erase something for good."""

from collections.abc import Collection
from dataclasses import replace
from datetime import datetime

from sqlalchemy import Connection, select

from backstory.model.errors import InputError, NotFoundError
from backstory.model.projects import Place
from backstory.model.results import Forgotten
from backstory.model.scopes import Caller
from backstory.model.validation import Name
from backstory.operations.context import Context, operation
from backstory.operations.writing import index_note
from backstory.store import erasure, events, history, schema, tombstones, withdrawing
from backstory.store.database import Store, among
from backstory.store.erasure import Doomed
from backstory.store.notes import find_note
from backstory.store.owners import accountable
from backstory.store.projects import require_project, stored_aliases
from backstory.store.scrubbing import scrub_files
from backstory.store.visibility import within_reach


@operation
def forget(
    context: Context,
    *,
    id: Name | None = None,
    project: Name | Place | None = None,
    everything: bool = False,
    dry_run: bool = False,
) -> Forgotten:
    """Erase a note, a turn, a session, a project or everything. No ingest or import brings it back."""
    if sum(map(bool, (id, project, everything))) != 1:
        raise InputError("Name one thing to forget: an id, a project or everything. Nothing was erased.")
    caller, store, now = replace(context.caller, reads_shared=False), context.store, context.clock()
    with store.read() if dry_run else store.write() as connection:
        doomed = _one(connection, caller, id.strip(), now) if id else _all(connection, caller, project, now)
        erasure.complete(connection, caller, doomed)
        withdrawal = planned(connection, caller, doomed)
        exports = events.list_events(connection, caller, "export")
        erased = replace(counted(store, doomed), exports=tuple(sorted({e.details["path"] for e in exports})))
        if dry_run:
            return erased
        erase(connection, doomed, withdrawal, now)
    return replace(erased, scrubbed=scrub_files(store))


@operation
def forget_remains(context: Context) -> Forgotten:
    """Finish clearing the store's files after a `forget` that could not. `scrubbed` says if that worked."""
    return Forgotten(scrubbed=scrub_files(context.store), remains=context.store.remains)


def planned(
    connection: Connection, caller: Caller, doomed: Doomed, suspects: Collection[str] = ()
) -> withdrawing.Withdrawal:
    """A dream's note goes with what it quotes even if it is another's own, but is then not counted."""
    withdrawal = withdrawing.plan(connection, doomed, suspects)
    hidden = select(schema.notes.c.key).where(~accountable(schema.notes, caller))
    doomed.unseen = among(connection, hidden, schema.notes.c.key, doomed.notes)
    return withdrawal


def erase(connection: Connection, doomed: Doomed, withdrawal: withdrawing.Withdrawal, now: datetime) -> None:
    for note in withdrawing.erase(connection, doomed, withdrawal, now):
        index_note(connection, note)


def counted(store: Store, doomed: Doomed) -> Forgotten:
    return Forgotten(
        notes=len(doomed.notes - doomed.unseen),
        turns=len(doomed.turns),
        sessions=len(doomed.sessions),
        projects=len(doomed.projects),
        states=len(doomed.states),
        derived=len(doomed.derived - doomed.unseen),
        backups=len(store.backups()),
        remains=store.remains,
    )


def _one(connection: Connection, caller: Caller, id: str, now: datetime) -> Doomed:
    if note := find_note(connection, caller, id):
        if id not in (note.id, note.path):  # a slip in a short name must not cost another note
            raise InputError(f"To erase {note.path}, give its whole id, {note.id}. Nothing was erased.")
        return Doomed(notes={note.id})
    if history.turn_among_neighbours(connection, caller, id, before=0, after=0):
        return Doomed(turns={id})
    if session := history.find_session(connection, caller, id):
        return Doomed(sessions={session.key}, stones={session.key: now})
    raise NotFoundError(f"No note, turn or session has the id {id!r}. Nothing was erased.")


def _all(connection: Connection, caller: Caller, wanted: str | Place | None, now: datetime) -> Doomed:
    """The sessions get no tombstones, because what is said in them from now on is new work."""
    if wanted:
        project = require_project(connection, wanted)
        known = stored_aliases(connection, project.id)
        marks, projects = tombstones.marks_left(caller.owner, project.name, known), {project.id}
    else:
        marks = [tombstones.everything_mark(caller.owner)]
        projects = set(connection.scalars(select(schema.projects.c.id)))
    # A role sees most of its owner's memory, which a mistyped role's name must not cost them.
    only_its_own = caller.is_user or bool(caller.agent and not wanted)
    notes, sessions = (
        set(
            connection.scalars(
                select(table.c.key).where(
                    table.c.owner == caller.owner,
                    within_reach(table, caller),
                    *([table.c.project_id.in_(projects)] if wanted else []),
                    *([table.c.agent == caller.agent] if only_its_own else []),
                )
            )
        )
        for table in (schema.notes, schema.sessions)
    )
    if only_its_own:  # the marks, the projects and the log are the owner's, and would reach every role
        return Doomed(notes=notes, sessions=sessions)
    stones = dict.fromkeys(marks, now)
    return Doomed(notes=notes, sessions=sessions, projects=projects, stones=stones, log_of=caller.owner)
