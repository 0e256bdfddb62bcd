"""What the steps of a dream saw in each session. It is derived from turns, and can be made again."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, delete, insert, select

from backstory.model.ids import SESSION
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.store import schema
from backstory.store.database import each_in
from backstory.store.schema import projects, turns
from backstory.store.schema.dreams import observations, observed_sessions
from backstory.store.upserts import upsert
from backstory.store.visibility import visible

MAX_KEY = 500
"""Characters. PostgreSQL indexes no more than 2,700 bytes."""
LATEST = 100
"""How many observations of one key are read, so that a habit of years costs no more than one of weeks."""
MODEL = "language"
"""The step under which a language model's answers are kept."""
_SESSIONS = schema.sessions

Seen = tuple[str, str, str, dict[str, Any]]
"""A kind, a key, a turn's id and data."""

# What a language model made of a session. Each is kept under the session's key.
READ, CLAIM, DIGEST, FAILED = "read-by-model", "claim", "digest", "failed-by-model"


@dataclass(frozen=True, slots=True)
class Observed:
    kind: str
    key: str
    turn: str
    data: dict[str, Any]
    session: str
    """Its key."""
    project: str | None
    time: datetime


def observed(
    connection: Connection,
    caller: Caller,
    kind: str,
    *,
    keys: Collection[str] = (),
    sessions: Collection[str] = (),
) -> list[Observed]:
    """Those with one of these keys, or in one of the sessions with these keys. The oldest first."""
    # As a join, SQLite would rather read every observation of the kind.
    its = (select(_SESSIONS.c.id).where(one).correlate(None) for one in each_in(_SESSIONS.c.key, {*sessions}))
    filters = [
        *each_in(observations.c.key, {key[:MAX_KEY] for key in keys}),
        *(observations.c.session_id.in_(ids) for ids in its),
    ]
    return _in_order(connection, (_of_kind(caller, kind).where(which) for which in filters))


def last_observed(
    connection: Connection, caller: Caller, kind: str, key: str, *conditions: ColumnElement[bool]
) -> list[Observed]:
    """For a key that ever more sessions share. `conditions` are on `sessions` and `projects`."""
    query = _of_kind(caller, kind).where(observations.c.key == key[:MAX_KEY], *conditions)
    return _in_order(connection, [query.order_by(observations.c.id.desc()).limit(LATEST)])


def _of_kind(caller: Caller, kind: str) -> Select[*tuple[Any, ...]]:
    return (
        select(observations.c.kind, observations.c.key, turns.c.key, observations.c.data)
        .add_columns(_SESSIONS.c.key, projects.c.name, turns.c.time, turns.c.id, observations.c.id)
        .select_from(observations.join(_SESSIONS).outerjoin(projects))
        .join(turns, turns.c.id == observations.c.turn_id)
        .where(observations.c.kind == kind, visible(_SESSIONS, caller))
    )


def _in_order(connection: Connection, queries: Iterable[Select[*tuple[Any, ...]]]) -> list[Observed]:
    rows = [row for query in queries for row in connection.execute(query)]
    return [Observed(*row[:7]) for row in sorted(rows, key=lambda row: row[6:])]


def steps_done(connection: Connection, sessions: Collection[str]) -> set[tuple[str, str]]:
    """Pairs of a session's key and a step that has seen all of its turns."""
    query = select(_SESSIONS.c.key, observed_sessions.c.step).join_from(_SESSIONS, observed_sessions)
    query = query.where(observed_sessions.c.turns == _SESSIONS.c.turns)
    found = (connection.execute(query.where(which)) for which in each_in(_SESSIONS.c.key, sessions))
    return {(key, step) for rows in found for key, step in rows}


def keep_observations(connection: Connection, session: Session, step: str, seen: Sequence[Seen]) -> None:
    """Replace what a step saw in a session."""
    id = connection.execute(select(_SESSIONS.c.id).where(_SESSIONS.c.key == session.key)).scalar_one()
    connection.execute(
        delete(observations).where(observations.c.session_id == id, observations.c.step == step)
    )
    add_observations(connection, step, seen)
    stamp = upsert(connection, observed_sessions).values(session_id=id, step=step, turns=session.turns)
    connection.execute(
        stamp.on_conflict_do_update(index_elements=["session_id", "step"], set_={"turns": session.turns})
    )


def add_observations(connection: Connection, step: str, seen: Sequence[Seen]) -> None:
    places = {
        turn: {"turn_id": id, "session_id": session_id}
        for which in each_in(turns.c.key, {turn for _, _, turn, _ in seen})
        for turn, id, session_id in connection.execute(
            select(turns.c.key, turns.c.id, turns.c.session_id).where(which)
        )
    }
    rows = [
        {"step": step, "kind": kind, "key": key[:MAX_KEY], "data": data, **places[turn]}
        for kind, key, turn, data in seen
    ]
    if rows:
        connection.execute(insert(observations), rows)


def drop_observations(connection: Connection, sessions: Collection[str]) -> None:
    """With all that a model made of several sessions or notes, which is not kept under a session's key."""
    for table in (observations, observed_sessions):
        for which in each_in(_SESSIONS.c.key, sessions):
            connection.execute(
                delete(table).where(table.c.session_id.in_(select(_SESSIONS.c.id).where(which)))
            )
    mixed = (observations.c.step == MODEL, ~observations.c.key.startswith(SESSION))
    connection.execute(delete(observations).where(*mixed))
