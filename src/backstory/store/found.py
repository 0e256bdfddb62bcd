"""Read the passages that a search found, with what a hit says of their turns and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, bindparam, case, func, select

from backstory.store.database import in_chunks
from backstory.store.index import BODY, PASSAGE_TEXT, WITH_ITEMS
from backstory.store.schema import notes, passages, projects, sessions, turns

# Of the text on either side of a passage, for its excerpt.
MARGIN = 600


@dataclass(frozen=True, slots=True)
class Found:
    passage: int
    key: str
    kind: str
    status: str | None
    time: datetime
    project: str | None
    session: str | None
    session_key: str | None
    source_id: str | None
    client: str | None
    speaker: str | None
    before: str
    text: str
    after: str


_BEFORE = case((passages.c.start < MARGIN, passages.c.start), else_=MARGIN)
_WANTED = passages.c.id.in_(bindparam("ids", expanding=True))
_FOUND: Select[*tuple[Any, ...]] = (
    select(
        passages.c.id,
        func.coalesce(turns.c.key, notes.c.key),
        func.coalesce(notes.c.kind, "turn"),
        notes.c.status,
        func.coalesce(turns.c.time, notes.c.valid_from),
        projects.c.name,
        sessions.c.source_id,
        sessions.c.key,
        turns.c.source_id,
        sessions.c.client,
        turns.c.speaker,
        func.substr(BODY, passages.c.start - _BEFORE + 1, _BEFORE),
        PASSAGE_TEXT,
        func.substr(BODY, passages.c.stop + 1, MARGIN),
    )
    .select_from(
        WITH_ITEMS.outerjoin(sessions, sessions.c.id == turns.c.session_id).outerjoin(
            projects, projects.c.id == func.coalesce(sessions.c.project_id, notes.c.project_id)
        )
    )
    .where(_WANTED)
)


def read_found(connection: Connection, ids: Sequence[int]) -> dict[int, Found]:
    return {
        row[0]: Found(*row) for chunk in in_chunks(ids) for row in connection.execute(_FOUND, {"ids": chunk})
    }


def first_passages(connection: Connection, note_keys: Sequence[str]) -> dict[str, int]:
    query = (
        select(notes.c.key, func.min(passages.c.id))
        .join_from(passages, notes)
        .where(notes.c.key.in_(note_keys))
    )
    return dict(connection.execute(query.group_by(notes.c.key)).all())
