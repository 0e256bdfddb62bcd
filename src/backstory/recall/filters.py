"""Which passages a search may return. This applies before every limit."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, Table, select, true

from backstory.model.history import Form
from backstory.model.notes import NoteKind
from backstory.model.scopes import Caller
from backstory.recall.catalog import FORMS, Catalog
from backstory.store.files import turns_touching
from backstory.store.history import file_name
from backstory.store.schema import notes, sessions, turns
from backstory.store.visibility import visible

Kind = Literal["turn", "note"] | NoteKind | Form


@dataclass(frozen=True, slots=True)
class Filters:
    project_id: int | None = None
    client: str | None = None
    kind: Kind | None = None
    file: str | None = None
    since: datetime | None = None
    until: datetime | None = None


def allowed_passages(
    connection: Connection, catalog: Catalog, caller: Caller, filters: Filters
) -> NDArray[np.bool_]:
    passages = catalog.passages
    allowed = passages.alive.copy()
    for table, column, rows, wanted in (
        (sessions, passages.session, catalog.sessions.rows, _wanted_sessions(connection, filters)),
        (notes, passages.note, catalog.notes.rows, _wanted_notes(filters)),
    ):
        if barred := _barred(connection, table, wanted & visible(table, caller)):
            open_rows = np.ones(rows, np.bool_)
            open_rows[barred] = False
            allowed &= open_rows[column]
    if filters.kind in FORMS and filters.kind:
        allowed &= passages.form == FORMS[filters.kind]
    elif filters.kind:
        allowed &= (passages.turn > 0) == (filters.kind == "turn")
    if filters.since or filters.until:
        seconds = (passages.time + catalog.notes.time[passages.note]) / 1e6
        allowed &= seconds >= (filters.since.timestamp() if filters.since else -np.inf)
        allowed &= seconds < (filters.until.timestamp() if filters.until else np.inf)
    return allowed


def _barred(connection: Connection, table: Table, wanted: ColumnElement[bool]) -> list[int]:
    return list(connection.scalars(select(table.c.id).where(~wanted)))


def _wanted_sessions(connection: Connection, filters: Filters) -> ColumnElement[bool]:
    wanted: ColumnElement[bool] = true()
    if filters.project_id:
        wanted &= sessions.c.project_id.is_not_distinct_from(filters.project_id)
    if filters.client:
        wanted &= sessions.c.client == filters.client
    if filters.file:
        touching = turns.c.id.in_(turns_touching(connection, filters.file))
        wanted &= sessions.c.id.in_(select(turns.c.session_id).where(touching))
    return wanted


def _wanted_notes(filters: Filters) -> ColumnElement[bool]:
    # A superseded note is searched so that it can lead to its successor.
    wanted: ColumnElement[bool] = notes.c.status.in_([] if filters.client else ["current", "superseded"])
    if filters.project_id:
        wanted &= notes.c.project_id.is_not_distinct_from(filters.project_id)
    if filters.kind and filters.kind != "note":
        wanted &= notes.c.kind == filters.kind
    if filters.file:
        wanted &= notes.c.text.contains(file_name(filters.file), autoescape=True)
    return wanted
