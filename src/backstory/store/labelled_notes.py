"""The notes that an integration keeps, read without their links and evidence."""

from sqlalchemy import ColumnElement, Connection, null, select

from backstory.model.notes import Note, folder_of
from backstory.model.scopes import Caller
from backstory.store.notes import note_of
from backstory.store.schema import notes


def folder_for(caller: Caller) -> str:
    """Where an integration saves: apart for a user or a role, and else where the coding clients see it."""
    if caller.private and not caller.is_user:
        return "user"
    return folder_of("agent" if caller.agent else "shared", "fact", None, caller.agent)


def bare_notes(connection: Connection, *conditions: ColumnElement[bool]) -> dict[int, Note]:
    """By their row ids, the oldest first. The conditions must hold the caller's visibility."""
    query = select(notes, null().label("project")).where(*conditions).order_by(notes.c.id)
    return {row.id: note_of(row) for row in connection.execute(query)}
