"""What a brief is made from, and the record of what each session was shown."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Select, bindparam, func, null, or_, select

from backstory.model.history import GIT
from backstory.model.jobs import RUN
from backstory.model.notes import CLOSED_STATES, CORE_KINDS, Note
from backstory.model.results import Injection
from backstory.model.scopes import Caller
from backstory.store.database import among
from backstory.store.events import list_events
from backstory.store.injections import latest_injections
from backstory.store.notes import TASK_STATE, holds, note_of
from backstory.store.schema import event_subjects, events, notes, sessions, turns
from backstory.store.visibility import visible

Shelf = Literal["rules", "context", "tasks", "decisions", "lessons", "index"]

INDEX_PATH = "index.md"
RECENT_SESSIONS = 200


@dataclass(frozen=True, slots=True)
class Candidate:
    key: str
    worktree: str | None
    branch: str | None
    interactive: bool | None
    ended: datetime


def recent_sessions(connection: Connection, caller: Caller, project_id: int | None) -> list[Candidate]:
    """The project's sessions that have turns and are no subagent's, the latest first."""
    query = select(*(sessions.c[name] for name in Candidate.__match_args__)).where(
        sessions.c.project_id == project_id,
        sessions.c.parent.is_(None),
        # An hourly job would soon crowd out every conversation.
        sessions.c.client.not_in([GIT, RUN]),
        sessions.c.turns > 0,
        visible(sessions, caller),
    )
    rows = connection.execute(
        query.order_by(sessions.c.ended.desc(), sessions.c.id.desc()).limit(RECENT_SESSIONS)
    ).all()
    return [Candidate(*row) for row in rows]


def shelf_notes(
    connection: Connection,
    caller: Caller,
    shelf: Shelf,
    project_id: int | None,
    *,
    since: datetime,
    limit: int,
    now: datetime,
) -> tuple[list[Note], int]:
    """Return a layer's newest current notes, without links or evidence, and how many more it has."""
    values = {"project": project_id, "since": since, "limit": limit, "now": now}
    listing, counting = _shelf_statements(caller, shelf)
    found = [note_of(row) for row in connection.execute(listing, values).all()]
    return found, (connection.scalar(counting, values) or 0) - limit if len(found) == limit else 0


@lru_cache(maxsize=256)  # a server may meet any number of callers
def _shelf_statements(caller: Caller, shelf: Shelf) -> tuple[Select[*tuple[Any, ...]], Select[int]]:
    note = notes.c
    here, everywhere = note.project_id == bindparam("project"), note.project_id.is_(None)
    knowledge = note.kind.in_(["decision", "fact", "lesson", "reference"])
    shelves: dict[Shelf, ColumnElement[bool]] = {
        "rules": note.kind.in_(CORE_KINDS) & (here | everywhere),
        "context": everywhere & knowledge & (note.path != INDEX_PATH),
        "tasks": (note.kind == "task") & (here | everywhere) & TASK_STATE.not_in(CLOSED_STATES),
        "decisions": here & (note.kind == "decision"),
        "lessons": here & note.kind.in_(["lesson", "fact"]),
        "index": note.path == INDEX_PATH,
    }
    wanted = (shelves[shelf], holds(bindparam("now")), note.recorded > bindparam("since"))
    listing: Select[*tuple[Any, ...]] = select(notes, null().label("project")).where(
        *wanted, visible(notes, caller)
    )
    return (
        listing.order_by(note.valid_from.desc(), note.id.desc()).limit(bindparam("limit")),
        select(func.count()).select_from(notes).where(*wanted, visible(notes, caller)),
    )


def retired_since(
    connection: Connection, caller: Caller, keys: Collection[str], since: datetime, now: datetime
) -> list[str]:
    lately = (notes.c.recorded > since) | (notes.c.expires > since)
    retired = select(notes.c.key).where(visible(notes, caller), ~holds(now), lately)
    return sorted(among(connection, retired, notes.c.key, keys))


def muted_ids(connection: Connection, caller: Caller) -> set[str]:
    """Ids of notes and turns, and keys of sessions, that are never offered unasked."""
    switches = reversed(list_events(connection, caller, "mute"))
    latest = {switch.details["id"]: switch.details["muted"] for switch in switches}
    return {id for id, muted in latest.items() if muted}


# The concatenation keeps SQLite off the index of kinds, where nearly every event is an injection.
_IS_INJECTION = events.c.kind.concat("") == "injected"
_TO_SESSION = (
    events.c.owner == bindparam("owner"),
    _IS_INJECTION,
    events.c.session == bindparam("session"),
    events.c.details["client"].as_string() == bindparam("client"),
    func.coalesce(events.c.details["role"].as_string(), "") == bindparam("role"),
)
_MOMENT = events.c.details["moment"].as_string()
_BRIEFED = select(events.c.time).where(*_TO_SESSION, _MOMENT == "start").order_by(events.c.id.desc()).limit(1)
_SHOWN = (
    select(event_subjects.c.key, events.c.time)
    .join_from(events, event_subjects)
    .where(*_TO_SESSION, _MOMENT != "subagent")
)
_COMPACTED = (
    select(turns.c.time)
    .where(
        turns.c.session_id
        == select(sessions.c.id)
        .where(sessions.c.source_id == bindparam("session"), sessions.c.client == bindparam("client"))
        .where(sessions.c.owner == bindparam("owner"))
        .limit(1)
        .scalar_subquery(),
        turns.c.form == "compaction",
        turns.c.thread.is_(None),
    )
    .order_by(turns.c.time.desc())
    .limit(1)
)


def whose_log(caller: Caller) -> dict[str, str]:
    """For an injection's details: an agent's sessions are its own, whatever it names them."""
    return {"role": caller.agent} if caller.is_agent and caller.agent else {}


def _to_session(caller: Caller, client: str, session: str) -> dict[str, str]:
    return {"owner": caller.owner, "client": client, "session": session, "role": ""} | whose_log(caller)


def last_briefed(connection: Connection, caller: Caller, client: str, session: str) -> datetime | None:
    time: datetime | None = connection.scalar(_BRIEFED, _to_session(caller, client, session))
    return time


def last_compacted(connection: Connection, caller: Caller, client: str, session: str) -> datetime | None:
    values = {"owner": caller.owner, "client": client, "session": session}
    time: datetime | None = connection.scalar(_COMPACTED, values)
    return time


def shown_ids(connection: Connection, caller: Caller, client: str, session: str) -> set[str]:
    """What the session was shown since its last compaction. What its subagents got, it never saw."""
    compacted = last_compacted(connection, caller, client, session)
    rows = connection.execute(_SHOWN, _to_session(caller, client, session))
    return {key for key, time in rows if compacted is None or time >= compacted}


def list_injections(
    connection: Connection, caller: Caller, session: str | None, limit: int
) -> list[Injection]:
    """Those that said something, the latest first. `session` may be a session's key."""
    wanted = [events.c.owner == caller.owner, _IS_INJECTION]
    if session is not None:
        keyed = select(sessions.c.source_id).where(sessions.c.key == session).scalar_subquery()
        wanted.append(or_(events.c.session == session, events.c.session == keyed))
    return latest_injections(connection, *wanted, limit=limit)
