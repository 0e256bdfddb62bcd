"""Where each project stands, how much went on, and what memory gave to the caller's sessions."""

from datetime import datetime, timedelta, timezone
from typing import Annotated

from pydantic import Field
from sqlalchemy import BigInteger, Connection, func, select, type_coerce

from backstory.model.browsing import Day, Given, Overview, ProjectState
from backstory.model.history import GIT
from backstory.model.ids import NOTE
from backstory.model.jobs import RUN
from backstory.model.notes import CLOSED_STATES, Note
from backstory.model.results import Injection
from backstory.model.scopes import Caller
from backstory.operations.context import Context, operation
from backstory.operations.wrapping import wrapped_digest
from backstory.store import history, injections
from backstory.store.notes import TASK_STATE, count_notes, holds, list_notes
from backstory.store.samples import DIGEST_SAMPLE, sample_turns
from backstory.store.schema import events, notes, projects, sessions
from backstory.store.visibility import visible

PROJECTS, LISTED, COUNTED_INJECTIONS = 6, 5, 200
_DAY = timedelta(days=1)
_MICROSECOND = timedelta(microseconds=1)
_CONVERSATIONS = (sessions.c.client != GIT, sessions.c.parent.is_(None), sessions.c.turns > 0)


@operation
def overview(
    context: Context,
    *,
    days: Annotated[int, Field(ge=1, le=366)] = 30,
    utc_offset_minutes: Annotated[int, Field(gt=-1440, lt=1440)] = 0,
) -> Overview:
    """Sum up the last `days`, which begin at midnight in the zone `utc_offset_minutes` east of UTC."""
    zone = timezone(timedelta(minutes=utc_offset_minutes))
    caller, now = context.caller, context.clock().astimezone(zone)
    since = now.replace(hour=0, minute=0, second=0, microsecond=0) - (days - 1) * _DAY
    with context.store.read() as connection:
        totals = injections.totals_by_moment(connection, caller, since)
        latest = injections.injections_where(connection, caller, events.c.time >= since, limit=LISTED)
        return Overview(
            _project_states(connection, caller, now),
            _days(connection, caller, since, days),
            {moment: count for moment, (count, _) in totals.items()},
            sum(tokens for _, tokens in totals.values()),
            tuple(_given(connection, caller, one) for one in latest),
            _most_recalled(connection, caller, since),
        )


def _project_states(connection: Connection, caller: Caller, now: datetime) -> tuple[ProjectState, ...]:
    its = sessions.alias()
    latest_key = (
        select(sessions.c.key)
        .where(sessions.c.project_id == projects.c.id, visible(sessions, caller), *_CONVERSATIONS)
        .where(sessions.c.client != RUN)  # or a nightly job would always have the last word
        .order_by(sessions.c.ended.desc(), sessions.c.id.desc())
        .limit(1)
        .correlate(projects)
        .scalar_subquery()
    )
    query = select(its.c.key, projects.c.id).join_from(projects, its, its.c.key == latest_key)
    project_of = dict(connection.execute(query.order_by(its.c.ended.desc(), its.c.key).limit(PROJECTS)).all())
    still_open = (notes.c.kind == "task", holds(now), TASK_STATE.not_in(CLOSED_STATES))
    return tuple(
        ProjectState(
            session,
            wrapped_digest(
                connection, caller, session, sample_turns(connection, session, DIGEST_SAMPLE), now
            ),
            count_notes(connection, caller, notes.c.project_id == project_of[session.key], *still_open),
        )
        for session in history.list_sessions(connection, caller, sessions.c.key.in_(project_of))
    )


def _days(connection: Connection, caller: Caller, since: datetime, days: int) -> tuple[Day, ...]:
    passed = type_coerce(sessions.c.ended, BigInteger) - int(since.timestamp()) * 1_000_000
    each = (
        select((passed // (_DAY // _MICROSECOND)).label("day"), sessions.c.turns)
        .where(sessions.c.ended >= since, visible(sessions, caller), *_CONVERSATIONS)
        .subquery()
    )
    rows = connection.execute(select(each.c.day, func.count(), func.sum(each.c.turns)).group_by(each.c.day))
    counted = {day: (count, int(turns)) for day, count, turns in rows}
    return tuple(Day(since.date() + day * _DAY, *counted.get(day, (0, 0))) for day in range(days))


def _given(connection: Connection, caller: Caller, injection: Injection) -> Given:
    same = (sessions.c.source_id == injection.session, sessions.c.client == injection.client)
    session = next(iter(history.list_sessions(connection, caller, *same, limit=1)), None)
    return Given(
        injection.time, injection.moment, injection.brief.tokens, len(injection.brief.reasons), session
    )


def _most_recalled(connection: Connection, caller: Caller, since: datetime) -> tuple[tuple[Note, int], ...]:
    times = injections.most_given(
        connection, caller, since, prefix=NOTE, among=COUNTED_INJECTIONS, limit=LISTED
    )
    found = {note.id: note for note in list_notes(connection, caller, notes.c.key.in_(times))}
    return tuple((found[id], count) for id, count in times.items() if id in found)
