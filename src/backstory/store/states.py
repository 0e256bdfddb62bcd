"""Read and change the resumable state of sessions."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, select

from backstory.model.scopes import Caller
from backstory.model.states import Span, under
from backstory.store.database import each_in
from backstory.store.schema import sessions
from backstory.store.schema.states import states
from backstory.store.upserts import upsert

_WITHIN = (
    states.c.session_id == bindparam("session"),
    states.c.name >= bindparam("start"),
    states.c.name < bindparam("end"),
)
_LAST_FIRST = select(states.c.name, states.c.value).where(*_WITHIN).order_by(states.c.name.desc())


def owned_by(caller: Caller) -> ColumnElement[bool]:
    """State is not redacted, so it is its writer's alone, whoever else may read the session's turns."""
    return (
        (sessions.c.owner == caller.owner)
        & sessions.c.agent.is_not_distinct_from(caller.agent)
        & (sessions.c.audience == caller.audience)
    )


def has_state() -> ColumnElement[bool]:
    return exists().where(states.c.session_id == sessions.c.id)


def entries(connection: Connection, session: int, span: Span) -> dict[str, bytes]:
    query = _LAST_FIRST if span.last is None else _LAST_FIRST.limit(span.last)
    rows = connection.execute(query, {"session": session, "start": span.start, "end": span.end}).all()
    return dict(reversed(rows))


def next_name(connection: Connection, session: int, prefix: str) -> str:
    last = "".join(entries(connection, session, under(prefix, 1))).removeprefix(prefix)
    return f"{prefix}{int(last) + 1 if last.isascii() and last.isdecimal() else 0:012}"


def put(
    connection: Connection, session: int, name: str, value: bytes, now: datetime, *, replaces: bool
) -> None:
    new = upsert(connection, states)
    if replaces:
        changed = {"value": new.excluded.value, "time": new.excluded.time}
        new = new.on_conflict_do_update(["session_id", "name"], set_=changed)
    else:
        new = new.on_conflict_do_nothing()
    connection.execute(new, {"session_id": session, "name": name, "value": value, "time": now})


def remove(connection: Connection, session: int, span: Span) -> None:
    connection.execute(
        delete(states).where(*_WITHIN), {"session": session, "start": span.start, "end": span.end}
    )


def remove_all(connection: Connection, session_keys: set[str]) -> None:
    for which in each_in(sessions.c.key, session_keys):
        connection.execute(delete(states).where(states.c.session_id.in_(select(sessions.c.id).where(which))))


def replace_older(
    connection: Connection, session: int, written: datetime, rows: Iterable[tuple[str, datetime, bytes]]
) -> None:
    """Two states of one session cannot be mixed, so the one that was `written` last stands whole."""
    its = states.c.session_id == session
    own = connection.scalar(select(func.max(states.c.time)).where(its))
    if own is None or own < written:
        connection.execute(delete(states).where(its))
        for name, time, value in rows:
            put(connection, session, name, value, time, replaces=True)
