"""Append to history, and read it back."""

from collections.abc import Collection
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, func, insert, or_, select, tuple_, update

from backstory.model.errors import InputError
from backstory.model.history import Form, SessionSource, Todo, Turn
from backstory.model.results import Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.store.database import among, each_in, next_revision
from backstory.store.schema import projects, sessions, turn_files, turns
from backstory.store.visibility import visible

OPENING_LENGTH = 120
# In bytes. PostgreSQL refuses a much longer key, and one absurd path must not stop a session's capture.
LONGEST_INDEXED_PATH = 2000

_SESSIONS = select(sessions, projects.c.name.label("project")).outerjoin_from(sessions, projects)
_TURNS = select(
    turns, sessions.c.source_id.label("session"), sessions.c.client, projects.c.name.label("project")
).select_from(turns.join(sessions).outerjoin(projects))
_ASKING = ("prompt", "plan", "delegation", "commit")
_ORDER = (turns.c.time, turns.c.id)
_REVERSE = (turns.c.time.desc(), turns.c.id.desc())


def stored_turns(connection: Connection, keys: Collection[str]) -> set[str]:
    return among(connection, select(turns.c.key), turns.c.key, keys)


def open_session(
    connection: Connection,
    key: str,
    source: SessionSource,
    *,
    caller: Caller,
    project_id: int | None,
    worktree: str | None,
    time: datetime,
) -> Row[*tuple[Any, ...]]:
    """Make the session if it is new, and keep whatever its source has learned since."""
    learned = {"title": source.title, "parent": source.parent, "interactive": source.interactive}
    placed = {"folder": source.folder, "worktree": worktree, "project_id": project_id}
    stored = connection.execute(select(sessions).where(sessions.c.key == key)).first()
    if stored is None:
        values: dict[str, Any] = {
            "key": key,
            "client": source.client,
            "source_id": source.source_id,
            **learned,
            **placed,
        }
        values |= {"owner": caller.owner, "agent": caller.agent, "audience": caller.audience}
        values |= {"started": time, "ended": time, "turns": 0, "revision": next_revision(connection)}
        return connection.execute(insert(sessions).returning(sessions), values).one()
    # A session stays in the project where it began.
    news = learned | (placed if stored.project_id is None else {})
    changed = {name: value for name, value in news.items() if value not in (None, getattr(stored, name))}
    if changed:
        _change_session(connection, stored.id, changed)
    return stored


def append_turns(connection: Connection, session: Row[*tuple[Any, ...]], keyed: dict[str, Turn]) -> list[int]:
    """Store new turns, each with a time, and return their row ids in order."""
    new = list(keyed.values())
    rows = [_turn_row(session.id, key, turn) for key, turn in keyed.items()]
    by_key: dict[str, int] = dict(
        connection.execute(insert(turns).returning(turns.c.key, turns.c.id), rows).all()
    )
    ids = [by_key[key] for key in keyed]
    files = [
        {"turn_id": id, "path": path, "name": file_name(path)}
        for id, turn in zip(ids, new, strict=True)
        for path in dict.fromkeys(turn.files)
        if len(path.encode()) <= LONGEST_INDEXED_PATH
    ]
    if files:
        connection.execute(insert(turn_files), files)

    times = [turn.time for turn in new if turn.time] + (
        [session.started, session.ended] * bool(session.turns)
    )
    main = [turn for turn in new if turn.thread is None]
    asked = next((turn.text for turn in main if turn.form in _ASKING), "")
    summary = {
        "started": min(times),
        "ended": max(times),
        "turns": session.turns + len(new),
        "opening": session.opening or _opening(asked),
        "branch": next((turn.branch for turn in reversed(main) if turn.branch), session.branch),
        "model": next((turn.model for turn in reversed(main) if turn.model), session.model),
    }
    _change_session(connection, session.id, summary)
    return ids


def edits_without_diff(connection: Connection, session_key: str, keys: Collection[str]) -> set[str]:
    its = select(turns.c.key).join(sessions).where(sessions.c.key == session_key, turns.c.form == "edit")
    return among(connection, its.where(turns.c.details["diff"].as_string().is_(None)), turns.c.key, keys)


def add_diffs(connection: Connection, diffs: dict[str, str]) -> None:
    for which in each_in(turns.c.key, diffs):
        for key, details in connection.execute(select(turns.c.key, turns.c.details).where(which)).all():
            filled = (details or {}) | {"diff": diffs[key]}
            connection.execute(update(turns).where(turns.c.key == key), {"details": filled})


def _opening(asked: str) -> str | None:
    line = " ".join(asked[: OPENING_LENGTH * 4].split())
    if len(line) <= OPENING_LENGTH:
        return line or None
    word_end = line.rfind(" ", OPENING_LENGTH // 2, OPENING_LENGTH)
    return line[: word_end if word_end > 0 else OPENING_LENGTH - 1] + "…"


def summarise_again(connection: Connection, key: str) -> None:
    """Describe a session by the turns that it has left, without the title that its client gave it."""
    id = connection.execute(select(sessions.c.id).where(sessions.c.key == key)).scalar_one()
    its = turns.c.session_id == id
    main = select(turns.c.text).where(its, turns.c.thread.is_(None)).limit(1)
    asked = connection.scalar(main.where(turns.c.form.in_(_ASKING)).order_by(*_ORDER))
    summary: dict[str, Any] = {"title": None, "opening": _opening(asked or "")}
    for column in (turns.c.branch, turns.c.model):
        latest = main.with_only_columns(column).where(column.is_not(None)).order_by(*_REVERSE)
        summary[column.name] = connection.scalar(latest)
    span = select(func.count(), func.min(turns.c.time), func.max(turns.c.time)).where(its)
    summary["turns"], summary["started"], summary["ended"] = connection.execute(span).one()
    _change_session(connection, id, summary)


def file_name(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def move_session(connection: Connection, key: str, project_id: int) -> None:
    id = connection.execute(select(sessions.c.id).where(sessions.c.key == key)).scalar_one()
    _change_session(connection, id, {"project_id": project_id})


def _change_session(connection: Connection, id: int, values: dict[str, Any]) -> None:
    changed = {**values, "revision": next_revision(connection)}
    connection.execute(update(sessions).where(sessions.c.id == id), changed)


def _turn_row(session_id: int, key: str, turn: Turn) -> dict[str, Any]:
    details = {
        "files": turn.files,
        "todos": [{"text": todo.text, "status": todo.status} for todo in turn.todos],
        "diff": turn.diff,
    }
    return {
        "key": key,
        "session_id": session_id,
        "source_id": turn.source_id,
        "thread": turn.thread,
        "form": turn.form,
        "speaker": turn.speaker,
        "time": turn.time,
        "branch": turn.branch,
        "model": turn.model,
        "exit_code": turn.exit_code,
        "text": turn.text,
        "output": turn.output,
        "details": {name: value for name, value in details.items() if value} or None,
    }


def list_sessions(
    connection: Connection,
    caller: Caller,
    *conditions: ColumnElement[bool],
    limit: int | None = None,
) -> list[Session]:
    """The latest first."""
    query = _SESSIONS.where(visible(sessions, caller), *conditions)
    rows = connection.execute(query.order_by(sessions.c.ended.desc(), sessions.c.key).limit(limit))
    return [_session(row) for row in rows]


def find_session(
    connection: Connection, caller: Caller, id: str, *, client: str | None = None, by_start: bool = False
) -> Session | None:
    """Find a session by its key or its source's id, or with `by_start` by how that id begins."""
    of_client = [sessions.c.client == client] if client else []
    named = or_(sessions.c.key == id, sessions.c.source_id == id)
    found = list_sessions(connection, caller, named, *of_client, limit=6)
    if not found and by_start and len(id) >= 6:
        begins = sessions.c.source_id.startswith(id, autoescape=True)
        found = list_sessions(connection, caller, begins, *of_client, limit=6)
    if len(found) > 1:
        choices = ", ".join(f"{session.key} ({session.project or session.client})" for session in found)
        raise InputError(f"Several sessions go by {id!r}. Name one of them: {choices}.")
    return found[0] if found else None


def session_turns(
    connection: Connection,
    session_key: str,
    *,
    forms: Collection[Form] | None = None,
    since: datetime | None = None,
    limit: int | None = None,
    offset: int = 0,
) -> list[StoredTurn]:
    """Return turns in the order in which they happened."""
    query = _TURNS.where(sessions.c.key == session_key)
    if forms is not None:
        query = query.where(turns.c.form.in_(forms))
    if since is not None:
        query = query.where(turns.c.time >= since)
    return [_turn(row) for row in connection.execute(query.order_by(*_ORDER).limit(limit).offset(offset))]


def list_turns(
    connection: Connection, caller: Caller, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[StoredTurn]:
    """The latest first."""
    query = _TURNS.where(visible(sessions, caller), *conditions).order_by(*_REVERSE).limit(limit)
    return [_turn(row) for row in connection.execute(query)]


def turn_among_neighbours(
    connection: Connection,
    caller: Caller,
    key: str,
    *,
    before: int,
    after: int,
    forms: Collection[Form] | None = None,
) -> list[StoredTurn]:
    """Return the turn with those around it in its thread, or nothing for an unknown key."""
    row = connection.execute(_TURNS.where(turns.c.key == key, visible(sessions, caller))).first()
    if row is None:
        return []
    beside = _TURNS.where(
        turns.c.session_id == row.session_id, turns.c.thread.is_not_distinct_from(row.thread)
    )
    if forms is not None:
        beside = beside.where(turns.c.form.in_(forms))
    place, here = tuple_(*_ORDER), (row.time, row.id)
    earlier = connection.execute(beside.where(place < here).order_by(*_REVERSE).limit(before)).all()
    later = connection.execute(beside.where(place > here).order_by(*_ORDER).limit(after)).all()
    return [_turn(found) for found in (*reversed(earlier), row, *later)]


def totals_by_client(connection: Connection, caller: Caller) -> dict[str, tuple[int, int]]:
    """Return how many sessions and turns each client has."""
    query = select(sessions.c.client, func.count(), func.sum(sessions.c.turns))
    rows = connection.execute(query.where(visible(sessions, caller)).group_by(sessions.c.client))
    return {client: (count, int(total)) for client, count, total in rows}


def _session(row: Row[*tuple[Any, ...]]) -> Session:
    return Session(
        id=row.source_id,
        key=row.key,
        client=row.client,
        project=row.project,
        title=row.title or row.opening or "",
        started=row.started,
        ended=row.ended,
        turns=row.turns,
        folder=row.folder,
        worktree=row.worktree,
        branch=row.branch,
        model=row.model,
        interactive=row.interactive,
        parent=row.parent,
    )


def _turn(row: Row[*tuple[Any, ...]]) -> StoredTurn:
    fields = row._mapping
    details = fields["details"] or {}
    return StoredTurn(
        id=fields["key"],
        files=tuple(details.get("files", ())),
        todos=tuple(Todo(**todo) for todo in details.get("todos", ())),
        diff=details.get("diff", ""),
        **{name: fields[name] for name in _COPIED},
    )


_COPIED = [name for name in StoredTurn.__match_args__ if name not in ("id", "files", "todos", "diff")]
