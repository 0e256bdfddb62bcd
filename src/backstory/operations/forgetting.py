"""Erase something for good."""

from backstory.model.errors import NotFoundError
from backstory.model.results import Forgotten
from backstory.model.validation import Name
from backstory.operations.context import Context, operation
from backstory.store import erasure, history, sqlite
from backstory.store.notes import find_note


@operation
def forget(context: Context, *, id: Name) -> Forgotten:
    """Erase a note, a turn or a session. Recording it again does not bring it back."""
    caller, now = context.caller, context.clock()
    with context.store.write() as connection:
        if note := find_note(connection, caller, id):
            erased = {"notes": erasure.erase_note(connection, note.id, now)}
        elif history.turn_among_neighbours(connection, caller, id, before=0, after=0):
            erased = {"turns": erasure.erase_turn(connection, id, now)}
        elif session := history.find_session(connection, caller, id):
            erased = {"sessions": 1, "turns": erasure.erase_session(connection, session.key, now)}
        else:
            raise NotFoundError(f"No note, turn or session has the id {id!r}. Nothing was erased.")
    with context.store.connect() as connection:
        return Forgotten(**erased, scrubbed=sqlite.scrub(connection))
