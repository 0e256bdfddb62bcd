"""The append-only record of what Backstory itself did."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import Connection, insert, select

from backstory.model.scopes import Caller
from backstory.store.schema import event_subjects, events

EventKind = Literal[
    "injected", "pause", "mute", "outcome", "wrap-up", "export", "dream", "refusal", "check-up"
]


@dataclass(frozen=True, slots=True)
class Event:
    time: datetime
    details: dict[str, Any]


def add_event(
    connection: Connection,
    caller: Caller,
    kind: EventKind,
    time: datetime,
    details: dict[str, Any],
    *,
    session: str | None = None,
    subjects: Iterable[str] = (),
    amount: float | None = None,
) -> None:
    """Name in `subjects` all that the details quote: forgetting any of them erases the event."""
    values = {"time": time, "kind": kind, "owner": caller.owner, "session": session, "details": details}
    id = connection.execute(insert(events).returning(events.c.id), values | {"amount": amount}).scalar_one()
    if rows := [{"event_id": id, "key": key} for key in set(subjects)]:
        connection.execute(insert(event_subjects), rows)


def list_events(
    connection: Connection,
    caller: Caller,
    kind: EventKind,
    *,
    session: str | None = None,
    limit: int | None = None,
    as_written: bool = False,
) -> list[Event]:
    """The caller's own, the latest first. `as_written` trusts no clock, for what no import brings."""
    query = select(events.c.time, events.c.details).where(
        events.c.kind == kind, events.c.owner == caller.owner
    )
    if session is not None:
        query = query.where(events.c.session == session)
    query = query if as_written else query.order_by(events.c.time.desc())
    return [Event(*row) for row in connection.execute(query.order_by(events.c.id.desc()).limit(limit))]
