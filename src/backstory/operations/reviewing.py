"""Settle what agents proposed. No agent's door offers these."""

from backstory.model.errors import ConflictError
from backstory.model.notes import Note
from backstory.model.validation import Count, Name
from backstory.operations.context import Context, operation
from backstory.operations.placing import scope_of
from backstory.operations.versions import archive_note, put_in_force
from backstory.operations.writing import Writing, require_replaceable, writing


@operation
def approve(context: Context, *, id: Name, version: Count | None = None) -> Note:
    """Put a pending note in force. Only now does it retire what it replaces. `version` is the one read."""
    with writing(context, "person") as write:
        note = _waiting(write, id, version)
        old = write.proposed_for(note)
        put_in_force(write, note, note, scope_of(write.connection, note), old and require_replaceable(old))
        return write.note(note.id)


@operation
def reject(context: Context, *, id: Name, version: Count | None = None) -> Note:
    """Archive a pending note."""
    with writing(context, "person") as write:
        return archive_note(write, _waiting(write, id, version))


@operation
def displaced(context: Context, *, id: Name) -> list[Note]:
    """List what approving a note would retire, by name or by its subject."""
    with context.store.read() as connection:
        read = Writing(context, connection, "person")
        note = read.note(id)
        return read.neighbours(note, scope_of(connection, note), read.proposed_for(note))[0]


def _waiting(write: Writing, id: str, version: int | None) -> Note:
    note = write.note(id, version)
    if note.status != "pending":
        raise ConflictError(
            f"{note.id} is {note.status}. Nothing was changed. `backstory review` lists what waits."
        )
    return note
