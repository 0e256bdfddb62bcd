"""Wrap-ups are events about a session, so they go when it is forgotten."""

from sqlalchemy import Connection, select

from backstory.store.events import Event
from backstory.store.schema import event_subjects, events

_LATEST = 10


def wrap_ups(connection: Connection, session_key: str) -> list[Event]:
    """The latest first. Whoever may see the session may see these."""
    query = (
        select(events.c.time, events.c.details)
        .join_from(event_subjects, events)
        .where(event_subjects.c.key == session_key, events.c.kind == "wrap-up")
        .order_by(events.c.time.desc(), events.c.id.desc())
    )
    return [Event(*row) for row in connection.execute(query.limit(_LATEST))]
