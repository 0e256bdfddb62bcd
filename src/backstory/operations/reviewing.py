"""Settle what agents proposed. No agent's door offers these."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from sqlalchemy import select

from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.notes import CORE_KINDS, Note
from backstory.model.quoting import is_quoted
from backstory.model.validation import Count, Name
from backstory.operations.context import Context, operation
from backstory.operations.core import said_by_person
from backstory.operations.placing import scope_of
from backstory.operations.versions import archive_note, put_in_force
from backstory.operations.writing import Writing, require_replaceable, writing
from backstory.store.notes import QUOTABLE, add_evidence, row_id
from backstory.store.schema import notes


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


def confirm_quotations(context: Context, prompts: Sequence[tuple[datetime, str]]) -> None:
    """A prompt is captured when its turn ends, which is after the agent has saved a rule from it."""
    waiting = select(notes.c.key, notes.c.agent, notes.c.text).where(
        notes.c.kind.in_(CORE_KINDS),
        notes.c.status == "pending",
        notes.c.owner == context.caller.owner,
        notes.c.recorded >= min(prompts)[0],
        notes.c.details[QUOTABLE].as_boolean(),
    )
    with context.store.read() as connection:
        found = connection.execute(waiting.order_by(notes.c.id)).all()
    for key, agent, text in found:
        # Old history is older than every rule that waits, and must not cost a write for each of them.
        if not any(is_quoted(text, prompt) for _, prompt in prompts):
            continue
        as_writer = context.acting_for(replace(context.caller, agent=agent))
        # If the core is full or the note has changed, it goes on waiting, and `review` says why.
        with suppress(InputError, ConflictError, NotFoundError), writing(as_writer, "agent") as write:
            note = _waiting(write, key, version=1)
            scope, old = scope_of(write.connection, note), write.proposed_for(note)
            if write.needs_approval(*write.neighbours(note, scope, old)[0]):
                continue
            if said := said_by_person(write.connection, write.caller, scope, note.text):
                put_in_force(write, note, note, scope, old and require_replaceable(old))
                add_evidence(write.connection, row_id(write.connection, key), [said])


def _waiting(write: Writing, id: str, version: int | None) -> Note:
    note = write.note(id, version)
    if note.status != "pending":
        raise ConflictError(
            f"{note.id} is {note.status}. Nothing was changed. `backstory review` lists what waits."
        )
    return note
