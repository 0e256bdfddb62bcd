"""Get, list and search Mem0's memories."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import Literal

import numpy as np
from pydantic import ValidationError
from sqlalchemy import ColumnElement, Connection, select

from backstory.model.errors import NotFoundError
from backstory.model.note_paths import layer_of
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.model.users import is_user
from backstory.operations.context import Context
from backstory.operations.mem0.filters import Selection
from backstory.operations.mem0.shapes import ENTITIES, Entity, Event, Labels, Memory, Scored, Search
from backstory.recall.filters import Filters
from backstory.recall.scene import Standpoint
from backstory.recall.searcher import Request
from backstory.store.database import each_in
from backstory.store.found import read_found
from backstory.store.labelled_notes import bare_notes
from backstory.store.notes import holds, list_versions
from backstory.store.schema import notes
from backstory.store.visibility import visible, within_reach

LABEL = "mem0"
# An `expiration_date` is the last day on which a memory holds.
DAY = timedelta(days=1)

IS_LABELLED = notes.c.details[("metadata", LABEL, "role")].as_string().is_not(None)
_USER_ID = ("metadata", LABEL, "user_id")
IS_KEPT = notes.c.status.in_(["current", "pending"])


def labels_of(note: Note) -> Labels | None:
    with suppress(ValidationError):  # an import may bring any metadata
        labels = Labels.model_validate(note.metadata.get(LABEL))
        # Anybody can write a shared note, so its word on whose it is counts for nothing.
        is_apart = layer_of(note.path) in ("agent", "user")
        return labels if is_apart else labels.model_copy(update={"user_id": None})
    return None


def memory_of(note: Note, labels: Labels) -> Memory:
    return Memory(
        **dict(labels),
        created_at=note.valid_from,
        updated_at=note.time,
        id=note.id,
        memory=note.text,
        expiration_date=_last_day(note),
    )


def _last_day(note: Note) -> date | None:
    return note.expires and (note.expires.astimezone(UTC) - timedelta(microseconds=1)).date()


def memories(connection: Connection, *conditions: ColumnElement[bool]) -> dict[int, Memory]:
    found = bare_notes(connection, IS_LABELLED, *conditions).items()
    return {row: memory_of(note, labels) for row, note in found if (labels := labels_of(note))}


def selected(
    connection: Connection, caller: Caller, wanted: Selection, *conditions: ColumnElement[bool]
) -> dict[int, Memory]:
    found = memories(connection, visible(notes, caller), *conditions)
    return {row: memory for row, memory in found.items() if wanted.takes(memory)}


def require_memory(connection: Connection, caller: Caller, id: str, *, deleted: bool = False) -> Memory:
    state = [] if deleted else [IS_KEPT]
    for memory in memories(connection, notes.c.key == id, visible(notes, caller), *state).values():
        return memory
    raise NotFoundError(f"There is no memory {id[:80]!r}. Nothing was changed.")


def users_with(context: Context, ids: list[str]) -> dict[str, str]:
    """Mem0's client names a memory without its user. Give the role of each that is a user's of this owner."""
    if context.caller.is_agent:
        return {}
    own = select(notes.c.key, notes.c.agent).where(
        notes.c.owner == context.caller.owner, notes.c.audience == "agent"
    )
    with context.store.read() as connection:
        rows = [row for which in each_in(notes.c.key, ids) for row in connection.execute(own.where(which))]
    return {id: role for id, role in rows if is_user(role)}


def get(context: Context, id: str) -> Memory:
    with context.store.read() as connection:
        return require_memory(connection, context.caller, id)


def get_all(context: Context, wanted: Selection, *, show_expired: bool) -> list[Memory]:
    """The newest first."""
    state = IS_KEPT if show_expired else holds(context.clock())
    with context.store.read() as connection:
        found = selected(connection, context.caller, wanted, state)
    return sorted(found.values(), key=lambda memory: memory.created_at)[::-1]


def search(context: Context, wanted: Selection, asked: Search) -> list[Scored]:
    now, caller = context.clock(), context.caller
    with context.store.read() as connection:
        found = selected(connection, caller, wanted, holds(now))
    if not found:
        return []
    by_id = {memory.id: memory for memory in found.values()}
    filters = Filters(kind="note", note_rows=frozenset(found))
    request = Request(asked.query, caller, asked.reference_date or now, Standpoint(), filters, asked.top_k)
    with context.store.read() as connection:
        if not (ranked := context.searcher.rank(connection, request)):
            return []
        order = np.lexsort((-ranked.candidates.items, -ranked.scores))
        # Callers sort by the score and cut at it, so none may be lower than that of a worse hit.
        scores = np.maximum.accumulate(ranked.nearness[order][::-1])[::-1].clip(0, 1)
        passages = ranked.candidates.passages[order[: asked.top_k]].tolist()
        read = read_found(connection, passages)
    return [
        Scored(**dict(by_id[read[passage].key]), score=round(float(score), 4))
        for passage, score in zip(passages, scores, strict=False)
        if score >= asked.threshold
    ]


def history(context: Context, id: str) -> list[Event]:
    with context.store.read() as connection:
        memory = require_memory(connection, context.caller, id, deleted=True)
        return list(_events(list_versions(connection, id), memory))


def _events(versions: list[Note], memory: Memory) -> Iterator[Event]:
    old = None
    for version in versions:
        new = version.text if version.status in ("current", "pending") else None
        event: Literal["ADD", "UPDATE", "DELETE"] = "UPDATE" if old and new else "ADD" if new else "DELETE"
        if old or new:
            yield Event(
                id=f"{version.id}.{version.version}",
                memory_id=version.id,
                event=event,
                old_memory=old,
                new_memory=new,
                user_id=memory.user_id,
                metadata=(labels_of(version) or memory).metadata,
                created_at=version.valid_from,
                updated_at=version.time,
            )
        old = new


def entities(context: Context) -> list[Entity]:
    """Whom the owner has memories of, deleted ones included. A user's agents and runs go with that user."""
    caller = context.caller
    of_users = within_reach(notes, caller) & notes.c.details[_USER_ID].as_string().is_not(None)
    with context.store.read() as connection:
        found = memories(connection, visible(notes, caller) | of_users, notes.c.owner == caller.owner)
    named = {
        (name.removesuffix("_id"), id)
        for memory in found.values()
        for name in (["user_id"] if memory.user_id else ENTITIES)
        if (id := getattr(memory, name))
    }
    return [Entity.model_construct(type=kind, name=name) for kind, name in sorted(named)]


def end_of(day: date | None) -> datetime | None:
    return datetime(day.year, day.month, day.day, tzinfo=UTC) + DAY if day else None
