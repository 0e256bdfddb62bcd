"""The record of what worked and what failed."""

from collections import defaultdict

from sqlalchemy import Connection, func, select

from backstory.model.scopes import Caller
from backstory.store.schema import event_subjects, events, notes
from backstory.store.visibility import visible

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
