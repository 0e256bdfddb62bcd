"""How far each caller has dreamed."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, delete, exists, func, select, update

from backstory.model.ids import derived_id
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.store.database import CHANGES, counter, each_in
from backstory.store.notes import list_notes
from backstory.store.schema import notes, sessions
from backstory.store.schema.dreams import dreamed_sessions, dreamers
from backstory.store.upserts import upsert
from backstory.store.visibility import visible

FORGETTINGS = "forgettings"
"""The counter by which a running dream learns that what it has read may be gone."""


@dataclass(frozen=True, slots=True)
class Reach:
    """What one dream read."""

    sessions: dict[str, int]
    """The revision of each, by its key."""
    notes: int | None
    """The store's revision, if it read all the notes that were new."""
    forgettings: int


def dreamer(caller: Caller) -> str:
    """Each role of each owner sees other things, and so dreams on its own."""
    return derived_id("", caller.owner, caller.agent)


def _marks(connection: Connection, caller: Caller) -> tuple[int, int]:
    query = select(dreamers.c.sessions, dreamers.c.notes).where(dreamers.c.dreamer == dreamer(caller))
    of_sessions, of_notes = connection.execute(query).first() or (0, 0)
    return of_sessions, of_notes


def is_undreamed(connection: Connection, caller: Caller) -> ColumnElement[bool]:
    marked = exists().where(
        dreamed_sessions.c.session_id == sessions.c.id,
        dreamed_sessions.c.dreamer == dreamer(caller),
        dreamed_sessions.c.revision == sessions.c.revision,
    )
    # With one bound only, SQLite would rather read every session in the order asked for.
    recent = sessions.c.revision.between(_marks(connection, caller)[0] + 1, counter(connection, CHANGES))
    return recent & ~marked & (sessions.c.turns > 0) & (sessions.c.audience == "store")


def undreamed_notes(connection: Connection, caller: Caller, *conditions: ColumnElement[bool]) -> list[Note]:
    recent = notes.c.revision.between(_marks(connection, caller)[1] + 1, counter(connection, CHANGES))
    by_others = (notes.c.author != "dream") | (notes.c.standing != 0)
    return list_notes(connection, caller, recent, by_others, *conditions)


def notes_written_since(connection: Connection, revision: int) -> bool:
    return connection.scalar(select(notes.c.id).where(notes.c.revision > revision).limit(1)) is not None


def mark_dreamed(connection: Connection, caller: Caller, reach: Reach) -> None:
    if reach.forgettings != counter(connection, FORGETTINGS):
        return  # what that erased must be dreamed again
    new = upsert(connection, dreamed_sessions)
    marking = new.on_conflict_do_update(
        index_elements=["session_id", "dreamer"], set_={"revision": new.excluded.revision}
    )
    who = dreamer(caller)
    for which in each_in(sessions.c.key, reach.sessions):
        found = connection.execute(select(sessions.c.id, sessions.c.key).where(which))
        if rows := [{"session_id": id, "dreamer": who, "revision": reach.sessions[key]} for id, key in found]:
            connection.execute(marking, rows)
    left = select(func.min(sessions.c.revision)).where(
        visible(sessions, caller), is_undreamed(connection, caller)
    )
    marks = {
        "sessions": (connection.scalar(left) or counter(connection, CHANGES) + 1) - 1,
        "notes": max(_marks(connection, caller)[1], reach.notes or 0),
    }
    row = upsert(connection, dreamers).values(dreamer=who, **marks)
    connection.execute(row.on_conflict_do_update(index_elements=["dreamer"], set_=marks))


def postpone(connection: Connection, caller: Caller, keys: Collection[str]) -> None:
    """Have the caller's next dream read these sessions, even if an earlier one has."""
    for which in each_in(sessions.c.key, keys):
        its = dreamed_sessions.c.session_id.in_(select(sessions.c.id).where(which))
        connection.execute(delete(dreamed_sessions).where(its, dreamed_sessions.c.dreamer == dreamer(caller)))
        connection.execute(update(dreamers).where(dreamers.c.dreamer == dreamer(caller)).values(sessions=0))


def dream_again(connection: Connection, keys: set[str]) -> None:
    """Have everybody's next dream read these sessions, and the notes."""
    for which in each_in(sessions.c.key, keys):
        its = dreamed_sessions.c.session_id.in_(select(sessions.c.id).where(which))
        connection.execute(delete(dreamed_sessions).where(its))
    connection.execute(delete(dreamers))
