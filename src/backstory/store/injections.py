"""What a person's sessions were given, as the record of a period or of one session."""

from datetime import datetime

from sqlalchemy import ColumnElement, Connection, false, func, select

from backstory.model.results import Brief, Injection
from backstory.model.scopes import Caller
from backstory.store.schema import event_subjects, events


def _given_to(caller: Caller) -> list[ColumnElement[bool]]:
    if caller.agent:  # an owner's briefs quote the notes of each of their roles
        return [false()]
    return [events.c.kind == "injected", events.c.owner == caller.owner]


_SAID_SOMETHING = events.c.details[("brief", "text")].as_string() != ""
# An import gives old injections new row numbers.
_LATEST_FIRST = (events.c.time.desc(), events.c.id.desc())
_TOKENS = events.c.details[("brief", "tokens")].as_integer()


def injections_where(
    connection: Connection, caller: Caller, *conditions: ColumnElement[bool], limit: int
) -> list[Injection]:
    return latest_injections(connection, *_given_to(caller), *conditions, limit=limit)


def latest_injections(
    connection: Connection, *conditions: ColumnElement[bool], limit: int
) -> list[Injection]:
    """Those that said something. The conditions must choose the events of one owner's injections."""
    query = select(events.c.time, events.c.session, events.c.details).where(*conditions, _SAID_SOMETHING)
    return [
        Injection(time, details["client"], session, details["moment"], Brief(**details["brief"]))
        for time, session, details in connection.execute(query.order_by(*_LATEST_FIRST).limit(limit))
    ]


def totals_by_moment(connection: Connection, caller: Caller, since: datetime) -> dict[str, tuple[int, int]]:
    """How many there were, and their tokens."""
    each = (
        select(events.c.details["moment"].as_string().label("moment"), _TOKENS.label("tokens"))
        .where(*_given_to(caller), events.c.time >= since, _SAID_SOMETHING)
        .subquery()
    )
    query = select(each.c.moment, func.count(), func.sum(each.c.tokens)).group_by(each.c.moment)
    return {moment: (count, int(tokens or 0)) for moment, count, tokens in connection.execute(query)}


def most_given(
    connection: Connection, caller: Caller, since: datetime, *, prefix: str, among: int, limit: int
) -> dict[str, int]:
    """The ids with this prefix that the latest `among` injections had most often."""
    latest = select(events.c.id).where(*_given_to(caller), events.c.time >= since)
    key = event_subjects.c.key
    query = select(key, func.count()).where(
        event_subjects.c.event_id.in_(latest.order_by(*_LATEST_FIRST).limit(among)),
        key.startswith(prefix),
    )
    return dict(connection.execute(query.group_by(key).order_by(func.count().desc(), key).limit(limit)).all())
