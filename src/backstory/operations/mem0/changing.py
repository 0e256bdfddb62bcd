"""Add, update and delete Mem0's memories. Each is an agent's word, and of the kind `fact`."""

from collections.abc import Sequence
from dataclasses import replace

from backstory.model.errors import InputError, StoreError
from backstory.model.ids import new_note_id
from backstory.model.redaction import redact
from backstory.operations.context import Context
from backstory.operations.forgetting import erase, planned
from backstory.operations.mem0.filters import Selection
from backstory.operations.mem0.inferring import Draft, drafts_of
from backstory.operations.mem0.reading import (
    IS_KEPT,
    LABEL,
    end_of,
    memories,
    memory_of,
    require_memory,
    selected,
)
from backstory.operations.mem0.shapes import Add, Added, Labels, Memory, Saved, Update
from backstory.operations.remembering import save_note
from backstory.operations.versions import archive_note, edit_note
from backstory.operations.writing import Writing, writing
from backstory.store import erasure
from backstory.store.labelled_notes import folder_for
from backstory.store.notes import has_text, holds
from backstory.store.owners import written_by
from backstory.store.schema import notes
from backstory.store.scrubbing import scrub_files
from backstory.store.visibility import visible

_SAME = ("user_id", "agent_id", "app_id", "run_id", "role", "name", "metadata")


def add(context: Context, asked: Add) -> Added:
    if context.store.refusal:  # before a language model is paid
        raise StoreError(context.store.refusal)
    drafts, inferred, said = drafts_of(asked, context.settings.language_model, context.clock())
    with writing(context, "agent") as write:
        saved = [_saved(write, asked, draft) for draft in drafts]
    return Added(results=saved, inferred=inferred, message=said)


def _saved(write: Writing, asked: Add, draft: Draft) -> Saved:
    said = {"role": draft.role, "name": draft.name and redact(draft.name), "quote": draft.quote}
    labels = Labels.model_validate(asked.ids | said | {"metadata": asked.metadata})
    alike = (has_text(draft.text), holds(write.now), visible(notes, write.caller))
    for known in memories(write.connection, *alike).values():
        is_same = all(getattr(known, name) == getattr(labels, name) for name in _SAME)
        is_as_old = asked.timestamp in (None, known.created_at)
        if is_same and is_as_old and known.expiration_date == asked.expiration_date:
            return Saved(**dict(known), event="NONE")
    id = new_note_id()
    note = save_note(
        write,
        id=id,
        text=draft.text,
        # Not named for its words, which an update would make wrong.
        path=f"{folder_for(write.caller)}/mem0/{id}.md",
        valid_from=asked.timestamp,
        expires=end_of(asked.expiration_date),
        metadata={LABEL: labels.model_dump(exclude_defaults=True)},
    )
    return Saved(**dict(memory_of(note, labels)), event="ADD")


def update(context: Context, changes: Sequence[Update]) -> list[Memory]:
    with writing(context, "agent") as write:
        return [_updated(write, change) for change in changes]


def _updated(write: Writing, change: Update) -> Memory:
    if change.model_fields_set == {"memory_id"}:
        raise InputError("Give text, metadata, timestamp or expiration_date. Nothing was changed.")
    memory = require_memory(write.connection, write.caller, change.memory_id)
    note, labels = write.note(memory.id), Labels.model_validate(dict(memory))
    if change.metadata is not None:
        labels.metadata = change.metadata
    if change.text and change.text.strip() != note.text:
        labels.quote = None
    if change.timestamp and change.timestamp != note.valid_from:
        if change.timestamp > write.now:
            raise InputError("A timestamp cannot lie in the future. Nothing was changed.")
        write.require_authority(note)
        write.revise(note, note := replace(note, valid_from=change.timestamp))
    edit_note(
        write,
        note,
        text=change.text,
        expires=(end_of(change.expiration_date) or "never")
        if "expiration_date" in change.model_fields_set
        else None,
        metadata=note.metadata | {LABEL: labels.model_dump(exclude_defaults=True)},
    )
    return require_memory(write.connection, write.caller, note.id)


def delete(context: Context, ids: Sequence[str]) -> None:
    """They are archived, and so keep their history."""
    with writing(context, "agent") as write:
        for id in dict.fromkeys(ids):
            archive_note(write, write.note(require_memory(write.connection, write.caller, id).id))


def delete_all(context: Context, wanted: Selection) -> int:
    with writing(context, "agent") as write:
        found = selected(write.connection, write.caller, wanted, IS_KEPT)
        for memory in found.values():
            archive_note(write, write.note(memory.id))
    return len(found)


def forget(context: Context, wanted: Selection) -> tuple[int, bool]:
    """Erase the caller's own for good. Return how many, and whether the store's files are clear of them."""
    caller = context.caller
    with context.store.write() as connection:
        ids = {
            memory.id for memory in selected(connection, caller, wanted, written_by(notes, caller)).values()
        }
        doomed = erasure.Doomed(notes=set(ids))
        erasure.complete(connection, caller, doomed)
        erase(connection, doomed, planned(connection, caller, doomed), context.clock())
    return len(ids), not ids or scrub_files(context.store)
