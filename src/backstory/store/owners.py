"""Whose a note, a turn or a session is."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Table, select

from backstory.model.scopes import Caller
from backstory.store import history
from backstory.store.database import among
from backstory.store.notes import find_note
from backstory.store.schema import notes, sessions, turns
from backstory.store.visibility import visible


@dataclass(frozen=True, slots=True)
class Owned:
    key: str
    owner: str
    agent: str | None


def accountable(table: Table, caller: Caller) -> ColumnElement[bool]:
    """What a count or a limit may tell a caller of: a person is told of their own roles' too."""
    return visible(table, caller) if caller.is_agent else visible(table, caller) | written_by(table, caller)


def written_by(table: Table, caller: Caller) -> ColumnElement[bool]:
    """A person answers for their roles, and an agent only for its own."""
    own = table.c.owner == caller.owner
    return own & table.c.agent.is_not_distinct_from(caller.agent) if caller.is_agent else own


def find_owned(connection: Connection, caller: Caller, id: str) -> Owned | None:
    """Take an id as the operations do: a note's id or path, a turn's id, or either id of a session."""
    if note := find_note(connection, caller, id):
        query = select(notes.c.key, notes.c.owner, notes.c.agent).where(notes.c.key == note.id)
        return Owned(*connection.execute(query).one())
    whose = (sessions.c.owner, sessions.c.agent)
    query = select(turns.c.key, *whose).join_from(turns, sessions).where(visible(sessions, caller))
    if turn := connection.execute(query.where(turns.c.key == id)).first():
        return Owned(*turn)
    if session := history.find_session(connection, caller, id):
        query = select(sessions.c.key, *whose).where(sessions.c.key == session.key)
        return Owned(*connection.execute(query).one())
    return None


def keys_of_others(connection: Connection, owner: str) -> set[str]:
    """Of notes and sessions."""
    queries = (select(table.c.key).where(table.c.owner != owner) for table in (notes, sessions))
    return {key for query in queries for key in connection.scalars(query)}


def turns_of_others(connection: Connection, owner: str, keys: list[str]) -> set[str]:
    query = select(turns.c.key).join_from(turns, sessions).where(sessions.c.owner != owner)
    return among(connection, query, turns.c.key, keys)
