"""Which passages a search may return. This applies before every limit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Select, false, select

from backstory.model.history import Form
from backstory.model.notes import NoteKind
from backstory.model.scopes import Caller
from backstory.recall.catalog import FORMS, Catalog
from backstory.store.files import turns_touching
from backstory.store.history import file_name
from backstory.store.notes import holds, true_note_ids
from backstory.store.schema import notes, passages, sessions, turns
from backstory.store.visibility import visible

Kind = Literal["turn", "note"] | NoteKind | Form
Mask = NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class Filters:
    project_id: int | None = None
    client: str | None = None
    kind: Kind | None = None
    file: str | None = None
    since: datetime | None = None
    until: datetime | None = None
    as_of: datetime | None = None
    known_at: datetime | None = None
    barred: frozenset[str] = frozenset()
    """Keys of notes, turns and sessions to leave out."""
    in_sight: tuple[str, datetime | None] | None = None
    """The key of the asking session, and the time from which it still sees its own turns."""
    folder: str | None = None
    """How the paths of the notes begin."""
    note_rows: frozenset[int] | None = None
    """The only notes to search, where the choice was made outside the database."""

    @property
    def looks_back(self) -> bool:
        return bool(self.as_of or self.known_at)


def allowed_history(connection: Connection, catalog: Catalog, caller: Caller, filters: Filters) -> Mask:
    """The turns' passages."""
    columns = catalog.passages
    allowed: Mask = columns.alive & (columns.turn > 0)
    if filters.kind not in (None, "turn"):
        allowed &= columns.form == FORMS.get(filters.kind, 0)
    if unwanted := _ids(connection, select(sessions.c.id).where(~_wanted_sessions(caller, filters))):
        allowed &= ~np.isin(columns.session, unwanted)
    if filters.barred:
        allowed[
            _ids(connection, select(passages.c.id).join(turns).where(turns.c.key.in_(filters.barred)))
        ] = False
    if filters.in_sight:
        key, start = filters.in_sight
        for id in _ids(connection, select(sessions.c.id).where(sessions.c.key == key)):
            own = np.flatnonzero(columns.session == id)
            allowed[own[columns.time[own] >= _microseconds(start)] if start else own] = False
    if filters.since:
        allowed &= columns.time >= _microseconds(filters.since)
    if filters.until:
        allowed &= columns.time < _microseconds(filters.until)
    for moment in filter(None, (filters.as_of, filters.known_at)):
        allowed &= columns.time <= _microseconds(moment)
    return allowed


def allowed_notes(
    connection: Connection, catalog: Catalog, caller: Caller, filters: Filters, now: datetime
) -> Mask:
    """The notes' passages."""
    wanted = np.zeros(catalog.notes.rows, np.bool_)
    query = select(notes.c.id).where(visible(notes, caller), *_wanted_notes(caller, filters, now))
    rows = _ids(connection, query)
    wanted[rows if filters.note_rows is None else list(filters.note_rows.intersection(rows))] = True
    allowed: Mask = wanted[catalog.passages.note] & catalog.passages.alive
    return allowed


def hidden_passages(connection: Connection, catalog: Catalog, caller: Caller) -> Mask:
    """Those that the caller may not see, whatever the filters."""
    hidden = np.zeros(catalog.passages.rows, np.bool_)
    for table, column in ((notes, catalog.passages.note), (sessions, catalog.passages.session)):
        if ids := _ids(connection, select(table.c.id).where(~visible(table, caller))):
            hidden |= np.isin(column, ids)
    return hidden


def _ids(connection: Connection, query: Select[int]) -> list[int]:
    return list(connection.scalars(query))


def _microseconds(time: datetime) -> int:
    return round(time.timestamp() * 1e6)


def _wanted_sessions(caller: Caller, filters: Filters) -> ColumnElement[bool]:
    wanted = visible(sessions, caller) & sessions.c.key.not_in(filters.barred)
    if filters.project_id:
        wanted &= sessions.c.project_id.is_not_distinct_from(filters.project_id)
    if filters.client:
        wanted &= sessions.c.client == filters.client
    if filters.file:
        touching = turns.c.id.in_(turns_touching(filters.file))
        wanted &= sessions.c.id.in_(select(turns.c.session_id).where(touching))
    return wanted


def _wanted_notes(caller: Caller, filters: Filters, now: datetime) -> list[ColumnElement[bool]]:
    if moment := filters.as_of or filters.known_at:
        wanted: list[ColumnElement[bool]] = [notes.c.id.in_(true_note_ids(caller, moment, filters.known_at))]
    else:
        # A superseded note is searched so that it can lead to its successor.
        wanted = [holds(now) | (notes.c.status == "superseded")]
    wanted.append(false() if filters.client else notes.c.key.not_in(filters.barred))
    if filters.project_id:
        wanted.append(notes.c.project_id == filters.project_id)
    if filters.kind not in (None, "note"):
        wanted.append(notes.c.kind == filters.kind)
    if filters.folder:
        wanted.append(notes.c.path.startswith(filters.folder, autoescape=True))
    if filters.file:
        wanted.append(notes.c.text.contains(file_name(filters.file), autoescape=True))
    if filters.since:
        wanted.append(notes.c.valid_from >= filters.since)
    if filters.until:
        wanted.append(notes.c.valid_from < filters.until)
    return wanted
