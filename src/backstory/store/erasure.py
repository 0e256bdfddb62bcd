"""The only code that destroys anything."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, literal, select, update

from backstory.store import sqlite
from backstory.store.database import next_revision
from backstory.store.index import remove_passages
from backstory.store.schema import (
    Instant,
    event_subjects,
    events,
    links,
    notes,
    passages,
    sessions,
    tombstones,
    turns,
)


def erase_note(connection: Connection, key: str, now: datetime) -> int:
    remove_passages(connection, passages.c.note_id.in_(select(notes.c.id).where(notes.c.key == key)))
    connection.execute(delete(links).where(links.c.target == key))
    _bury(connection, notes.c.key, notes.c.key == key, now)
    return connection.execute(delete(notes).where(notes.c.key == key)).rowcount


def erase_turn(connection: Connection, key: str, now: datetime) -> int:
    session_id = connection.scalar(select(turns.c.session_id).where(turns.c.key == key))
    count = _erase_turns(connection, turns.c.key == key, now)
    # Its words may be the session's title.
    left = {"turns": sessions.c.turns - count, "title": None, "opening": None}
    changed = update(sessions).where(sessions.c.id == session_id)
    connection.execute(changed.values({**left, "revision": next_revision(connection)}))
    return count


def erase_session(connection: Connection, key: str, now: datetime) -> int:
    """Return how many turns went with it."""
    id = connection.scalar(select(sessions.c.id).where(sessions.c.key == key))
    count = _erase_turns(connection, turns.c.session_id == id, now)
    _bury(connection, sessions.c.key, sessions.c.id == id, now)
    connection.execute(delete(sessions).where(sessions.c.id == id))
    return count


def _erase_turns(connection: Connection, which: ColumnElement[bool], now: datetime) -> int:
    remove_passages(connection, passages.c.turn_id.in_(select(turns.c.id).where(which)))
    _bury(connection, turns.c.key, which, now)
    return connection.execute(delete(turns).where(which)).rowcount


def _bury(connection: Connection, key: ColumnElement[str], which: ColumnElement[bool], now: datetime) -> None:
    """Leave a tombstone for each key, and erase the events that quote it."""
    stones = select(key, literal(now, Instant)).where(which)
    connection.execute(
        sqlite.insert(tombstones).from_select(["key", "time"], stones).on_conflict_do_nothing()
    )
    quoting = select(event_subjects.c.event_id).where(event_subjects.c.key.in_(select(key).where(which)))
    connection.execute(delete(events).where(events.c.id.in_(quoting)))
