"""Look through history: filter the sessions, and read one a page at a time."""

from bisect import bisect_right
from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, exists, func, select, tuple_

from backstory.model.browsing import Facets, Located, Placed, Transcript
from backstory.model.errors import NotFoundError
from backstory.model.history import GIT
from backstory.model.results import Injection, Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.model.validation import Count, Name, PageSize, Time
from backstory.operations.context import Context, operation
from backstory.operations.wrapping import wrapped_digest
from backstory.store import history
from backstory.store.injections import injections_where
from backstory.store.projects import require_project
from backstory.store.samples import DIGEST_SAMPLE, sample_turns
from backstory.store.schema import events, notes, projects, sessions, turns
from backstory.store.visibility import visible

_MOST_SUBAGENTS, _MOST_INJECTIONS = 50, 1000
# Clients stamp a prompt a little before its hook runs, or a little after.
_AROUND_A_PROMPT = timedelta(seconds=10)
_LAST_DAY = datetime(9999, 12, 30, tzinfo=UTC)


@operation
def facets(context: Context) -> Facets:
    """List the projects and the clients of which the caller can see something."""
    caller = context.caller
    in_sessions, in_notes = (
        exists().where(table.c.project_id == projects.c.id, visible(table, caller))
        for table in (sessions, notes)
    )
    with context.store.read() as connection:
        names = connection.scalars(select(projects.c.name).where(in_sessions | in_notes)).all()
        clients = connection.scalars(select(sessions.c.client).where(visible(sessions, caller)).distinct())
        return Facets(tuple(sorted(names, key=str.casefold)), tuple(sorted(clients)))


@operation
def locate(context: Context, *, ids: Annotated[tuple[Name, ...], Field(max_length=200)]) -> list[Located]:
    """Say what each id names, and in which session a turn is. Unknown ids are left out."""
    caller, title = context.caller, func.coalesce(sessions.c.title, sessions.c.opening, "")
    of_turns = select(turns.c.key, sessions.c.key, title).join_from(turns, sessions)
    of_turns = of_turns.where(turns.c.key.in_(ids), visible(sessions, caller))
    of_notes = select(notes.c.key, notes.c.kind).where(notes.c.key.in_(ids), visible(notes, caller))
    with context.store.read() as connection:
        found = {key: Located(key, "turn", *rest) for key, *rest in connection.execute(of_turns)}
        found |= {key: Located(key, kind) for key, kind in connection.execute(of_notes)}
        for id in set(ids) - set(found):
            if session := history.find_session(connection, caller, id):
                found[id] = Located(session.key, "session", session.key, session.title)
    return [found[id] for id in ids if id in found]


@operation
def browse_sessions(
    context: Context,
    *,
    project: Name | None = None,
    client: Name | None = None,
    words: Name | None = None,
    since: Time | None = None,
    until: Time | None = None,
    automated: bool = False,
    offset: Count = 0,
    limit: PageSize = 50,
) -> list[Session]:
    """List a page of sessions, the latest first. Each of `words` must be in the title or the branch.

    `automated` adds subagents' sessions and those that a program ran.
    """
    wanted = [sessions.c.client == client if client else sessions.c.client != GIT, sessions.c.turns > 0]
    if not automated and client != GIT:
        wanted += [sessions.c.parent.is_(None), sessions.c.interactive.is_not(False)]
    if since:
        wanted.append(sessions.c.ended >= since)
    if until:
        wanted.append(sessions.c.started <= until)
    title = func.coalesce(sessions.c.title, sessions.c.opening)
    for word in set((words or "").split()):
        wanted.append(
            title.icontains(word, autoescape=True) | sessions.c.branch.icontains(word, autoescape=True)
        )
    with context.store.read() as connection:
        if project:
            wanted.append(sessions.c.project_id == require_project(connection, project).id)
        keys = select(sessions.c.key).where(visible(sessions, context.caller), *wanted)
        keys = keys.order_by(sessions.c.ended.desc(), sessions.c.key).offset(offset).limit(limit)
        return history.list_sessions(
            connection, context.caller, sessions.c.key.in_(connection.scalars(keys).all())
        )


@operation
def transcript(
    context: Context,
    *,
    id: Name,
    offset: Count = 0,
    limit: PageSize = 200,
    turn: Name | None = None,
    at: Time | None = None,
) -> Transcript:
    """Show a page of a session, with what the caller was given at the places where they were.

    `turn`, or the time `at` of an injection, chooses the page that has it.
    """
    caller = context.caller
    with context.store.read() as connection:
        if (session := history.find_session(connection, caller, id, by_start=True)) is None:
            raise NotFoundError(f"No session has the id {id!r}. It may have been forgotten.")
        if turn or at:
            offset = _position(connection, caller, session, turn, at)
        if turn or at or offset >= session.turns:
            offset = max(0, min(offset, session.turns - 1)) // limit * limit
        page = history.session_turns(connection, session.key, offset=offset, limit=limit + 1)
        began = page[0].time if offset and page else None
        ended = page.pop().time if len(page) > limit else None
        sample = sample_turns(connection, session, DIGEST_SAMPLE)
        owner = connection.scalar(select(sessions.c.owner).where(sessions.c.key == session.key))
        return Transcript(
            session,
            wrapped_digest(connection, caller, session, sample, context.clock()),
            offset,
            tuple(page),
            _placed(connection, caller, session, page, began, ended),
            *_relatives(connection, caller, session),
            is_own=owner == caller.owner,
        )


def _in(session: Session) -> ColumnElement[bool]:
    return turns.c.session_id == select(sessions.c.id).where(sessions.c.key == session.key).scalar_subquery()


def _position(
    connection: Connection, caller: Caller, session: Session, turn: str | None, at: datetime | None
) -> int:
    """How many turns come before this one, or before the one that the injection follows."""
    if turn:
        named = select(turns.c.time, turns.c.id).where(_in(session), turns.c.key == turn)
        if (row := connection.execute(named).first()) is None:
            raise NotFoundError(f"This session has no turn {turn!r}. It may have been forgotten.")
        up_to = tuple_(turns.c.time, turns.c.id) <= tuple(row)
    else:
        given = _injections(connection, caller, session, events.c.time == at)
        up_to = turns.c.time <= (_moment_of(connection, session, given[0]) if given else at)
    return connection.execute(select(func.count()).where(_in(session), up_to)).scalar_one() - 1


def _injections(
    connection: Connection, caller: Caller, session: Session, *conditions: ColumnElement[bool]
) -> list[Injection]:
    own = events.c.id.in_(select(events.c.id).where(events.c.session == session.id))
    found = injections_where(connection, caller, own, *conditions, limit=_MOST_INJECTIONS)
    return [one for one in reversed(found) if one.client == session.client]


def _moment_of(connection: Connection, session: Session, injection: Injection) -> datetime:
    """An answer to a prompt takes that prompt's time."""
    time = injection.time
    if injection.moment != "prompt":
        return time
    near = turns.c.time.between(time - _AROUND_A_PROMPT, time + _AROUND_A_PROMPT)
    prompts = connection.scalars(select(turns.c.time).where(_in(session), turns.c.form == "prompt", near))
    return min(prompts, key=lambda prompted: abs(prompted - time), default=time)


def _placed(
    connection: Connection,
    caller: Caller,
    session: Session,
    page: list[StoredTurn],
    began: datetime | None,
    ended: datetime | None,
) -> tuple[Placed, ...]:
    """The first page has no `began`, and the last no `ended`."""
    near = [events.c.time >= began - _AROUND_A_PROMPT] if began else []
    near += [events.c.time < ended + _AROUND_A_PROMPT] if ended else []
    times, placed = [turn.time for turn in page], []
    for injection in _injections(connection, caller, session, *near):
        time = _moment_of(connection, session, injection)
        if (began is None or began <= time) and (ended is None or time < ended):
            before = bisect_right(times, time)
            placed.append(Placed(injection, page[before - 1].id if before else None))
    return tuple(placed)


def _relatives(
    connection: Connection, caller: Caller, session: Session
) -> tuple[Session | None, tuple[Session, ...]]:
    def listed(*conditions: ColumnElement[bool], limit: int) -> list[Session]:
        same = sessions.c.client == session.client
        return history.list_sessions(connection, caller, same, *conditions, limit=limit)

    parents = listed(sessions.c.source_id == session.parent, limit=1) if session.parent else []
    # `parent` has no index, and the times keep this from reading every session.
    meanwhile = sessions.c.ended.between(session.started, min(session.ended, _LAST_DAY) + timedelta(days=1))
    subagents = listed(sessions.c.parent == session.id, meanwhile, limit=_MOST_SUBAGENTS)
    return next(iter(parents), None), tuple(reversed(subagents))
