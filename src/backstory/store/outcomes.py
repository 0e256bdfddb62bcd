"""The record of what worked and what failed."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, func, select, update

from backstory.model.scopes import Caller
from backstory.store.database import next_revision
from backstory.store.events import add_event
from backstory.store.schema import event_subjects, events, notes
from backstory.store.visibility import visible

WORKED, FAILED = 0.2, -0.3
# Standing orders and open work hold, whatever came of them.
NEVER_SILENCED = ("rule", "profile", "task")

_KEY = event_subjects.c.key
_OUTCOMES = select(_KEY).join_from(events, event_subjects).where(events.c.kind == "outcome")


def failing_ids(connection: Connection, caller: Caller) -> set[str]:
    """Notes and turns that failed the last three times, or the last two with a record below zero.

    A note that has been changed since starts afresh.
    """
    suspects = _OUTCOMES.where(events.c.amount < 0).group_by(_KEY).having(func.count() > 1)
    offered = visible(notes, caller) & notes.c.kind.not_in(NEVER_SILENCED)
    query = (
        _OUTCOMES.add_columns(events.c.amount)
        .outerjoin(notes, notes.c.key == _KEY)
        .where(_KEY.in_(suspects.correlate(None)))
        .where(notes.c.id.is_(None) | (offered & (events.c.time >= notes.c.recorded)))
    )
    records: dict[str, list[float]] = defaultdict(list)
    for key, amount in connection.execute(query.order_by(events.c.time, events.c.id)):
        records[key].append(amount)
    return {key for key, record in records.items() if _keeps_failing(record)}


def _keeps_failing(record: list[float]) -> bool:
    run = 2 if round(sum(record), 6) < 0 else 3
    return len(record) >= run and max(record[-run:]) < 0


def add_outcome(
    connection: Connection, caller: Caller, key: str, worked: bool, now: datetime, session: str | None = None
) -> float:
    """Return the new standing. `session` is the key of the one in which the outcome was seen."""
    amount = WORKED if worked else FAILED
    add_event(connection, caller, "outcome", now, {"id": key}, session=session, subjects=[key], amount=amount)
    return _restand(connection, key)


def recount(connection: Connection, keys: Iterable[str]) -> None:
    """Bring standings up to date after outcomes were erased or imported."""
    for key in keys:
        _restand(connection, key)


def _restand(connection: Connection, key: str) -> float:
    total = connection.scalar(
        _OUTCOMES.with_only_columns(func.sum(events.c.amount)).where(event_subjects.c.key == key)
    )
    standing = round(total or 0, 6) + 0.0  # never -0.0
    # A new revision tells search caches. The note says the same, so it is no new version.
    moved = {"standing": standing, "revision": next_revision(connection)}
    connection.execute(update(notes).where(notes.c.key == key).values(moved))
    return standing


def judged_in(connection: Connection, session: str) -> set[str]:
    return set(connection.scalars(_OUTCOMES.where(events.c.session == session)))
