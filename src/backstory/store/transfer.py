"""Rows as an export's records, and records as rows."""

import base64
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import asdict
from itertools import groupby
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from backstory.model.export import (
    EventRecord,
    Link,
    NoteRecord,
    ProjectRecord,
    Record,
    SessionRecord,
    StateRecord,
    TombstoneRecord,
    TurnRecord,
    Version,
    fields_of,
)
from backstory.model.history import Todo, Turn
from backstory.model.merging import in_order
from backstory.model.notes import Evidence, Note
from backstory.model.scopes import Caller
from backstory.store import history, schema
from backstory.store.database import each_in, next_revision
from backstory.store.notes import QUOTABLE, add_evidence, note_of, state_of, with_hashes
from backstory.store.projects import stored_aliases
from backstory.store.schema import event_subjects, events, links, note_versions, notes, projects, sessions
from backstory.store.schema.access import private_tombstones
from backstory.store.schema.states import states
from backstory.store.states import owned_by
from backstory.store.visibility import within_reach

_PROJECT = projects.c.name.label("project")
_DESCRIBING = ("parent", "title", "opening", "folder", "worktree", "branch", "model", "interactive")


def all_records(connection: Connection, caller: Caller) -> Iterator[Record]:
    hidden = hidden_keys(connection, caller)
    stones = connection.execute(select(schema.tombstones).order_by(schema.tombstones.c.key))
    yield from (TombstoneRecord(key, time) for key, time in stones if key not in hidden)
    yield from project_records(connection).values()
    listed = select(sessions, _PROJECT).outerjoin(projects).where(within_reach(sessions, caller))
    for session in connection.execute(listed.order_by(sessions.c.id)):
        yield SessionRecord(**fields_of(SessionRecord, session, id=session.key))
        its = select(schema.turns).where(schema.turns.c.session_id == session.id)
        for turn in connection.execute(its.order_by(schema.turns.c.id)):
            details = turn.details or {}
            todos = tuple(Todo(**todo) for todo in details.get("todos", ()))
            given = {"id": turn.key, "session": session.key, "files": tuple(details.get("files", ()))}
            yield TurnRecord(
                **fields_of(TurnRecord, turn, todos=todos, diff=details.get("diff", ""), **given)
            )
    yield from note_records(connection, caller)
    # The log is its owner's, and does not say which of their roles an entry concerns.
    logged = () if caller.is_agent else event_records(connection, caller)
    yield from (event for event in logged if hidden.isdisjoint(event.subjects))
    yield from state_records(connection, caller)


def state_records(connection: Connection, caller: Caller) -> Iterator[StateRecord]:
    own = owned_by(caller) if caller.agent else sessions.c.owner == caller.owner
    query = (
        select(sessions.c.key, states).join_from(states, sessions).where(own).order_by(*states.primary_key)
    )
    with connection.execute(query.execution_options(yield_per=20)) as rows:
        for row in rows:
            yield StateRecord(row.key, row.name, row.time, base64.b64encode(row.value).decode())


def hidden_keys(connection: Connection, caller: Caller) -> set[str]:
    tables = (notes, sessions, private_tombstones)
    queries = (select(table.c.key).where(~within_reach(table, caller)) for table in tables)
    return {key for query in queries for key in connection.scalars(query)}


def project_records(connection: Connection) -> dict[int, ProjectRecord]:
    rows = connection.execute(select(projects).order_by(projects.c.id)).all()
    return {id: ProjectRecord(name, tuple(stored_aliases(connection, id))) for id, name in rows}


def note_records(connection: Connection, caller: Caller) -> Iterator[NoteRecord]:
    linked, cited = defaultdict(list), defaultdict(list)
    for link in connection.execute(select(links).order_by(links.c.id)):
        linked[link.note_id].append(Link(**fields_of(Link, link)))
    for item in connection.execute(select(schema.evidence).order_by(*schema.evidence.primary_key)):
        cited[item.note_id].append(Evidence(**fields_of(Evidence, item)))
    whose = (notes.c[name] for name in ("key", "owner", "agent", "audience", "standing"))
    query = select(note_versions, *whose, _PROJECT).select_from(note_versions.join(notes).outerjoin(projects))
    query = query.where(within_reach(notes, caller)).order_by(*note_versions.primary_key)
    for id, group in groupby(connection.execute(query), lambda row: row.note_id):
        rows = list(group)
        versions = tuple(
            Version(**fields_of(Version, note_of(row), quotable=QUOTABLE in row.details)) for row in rows
        )
        parts = {"versions": versions, "links": in_order(linked[id]), "evidence": tuple(cited[id])}
        yield NoteRecord(**fields_of(NoteRecord, rows[0], id=rows[0].key, **parts))


def event_records(connection: Connection, caller: Caller) -> Iterator[EventRecord]:
    """Where this machine's exports went is its own affair."""
    query = select(events, event_subjects.c.key).outerjoin(event_subjects)
    query = query.where(events.c.owner == caller.owner, events.c.kind != "export")
    query = query.order_by(events.c.id, event_subjects.c.key)
    for _, group in groupby(connection.execute(query), lambda row: row.id):
        rows = list(group)
        subjects = tuple(sorted(row.key for row in rows if row.key))
        yield EventRecord(**fields_of(EventRecord, rows[0], subjects=subjects))


def put_session(
    connection: Connection, record: SessionRecord, project_id: int | None, turns: dict[str, Turn]
) -> list[int]:
    """Add new turns to a session, and return their row ids. The side that knows more of it describes it."""
    stored = connection.execute(select(sessions).where(sessions.c.key == record.id)).first()
    if stored is None:
        values = asdict(record) | {"key": record.id, "project_id": project_id, "turns": 0}
        del values["id"], values["project"]
        values["revision"] = next_revision(connection)
        stored = connection.execute(insert(sessions).returning(sessions), values).one()
    sides: list[Any] = [stored, record]
    lesser, fuller = sorted(sides, key=_knowledge)
    described: dict[str, Any] = {
        name: getattr(lesser if getattr(fuller, name) is None else fuller, name) for name in _DESCRIBING
    }
    described |= {"started": min(stored.started, record.started), "ended": fuller.ended}
    described["project_id"] = stored.project_id or project_id
    ids = history.append_turns(connection, stored, turns) if turns else []
    if turns or any(getattr(stored, name) != value for name, value in described.items()):
        described["revision"] = next_revision(connection)
        connection.execute(update(sessions).where(sessions.c.id == stored.id), described)
    return ids


def _knowledge(session: Any) -> tuple[Any, ...]:
    return session.ended, session.turns, *(str(getattr(session, name) or "") for name in _DESCRIBING)


def vacate_paths(connection: Connection, keys: Collection[str]) -> None:
    """Notes that are about to be put may swap their paths."""
    for which in each_in(notes.c.key, keys):
        connection.execute(update(notes).where(which).values(path=notes.c.key))


def put_note(connection: Connection, record: NoteRecord, project_id: int | None) -> Note:
    """Store a note whole, in place of all that was stored of it. Return it, to be indexed."""
    rows: list[dict[str, Any]] = []
    for number, version in enumerate(record.versions, 1):
        said = fields_of(Version, version)
        del said[QUOTABLE]
        note = Note(**said, id=record.id, project=record.project, agent=record.agent, version=number)
        rows.append(state_of(note) | {"version": number, "recorded": note.time})
        if version.quotable:
            rows[-1]["details"][QUOTABLE] = True
    values = with_hashes(rows[-1]) | {
        "owner": record.owner,
        "agent": record.agent,
        "audience": record.audience,
    }
    values |= {"key": record.id, "project_id": project_id, "revision": next_revision(connection)}
    id = connection.scalar(update(notes).where(notes.c.key == record.id).values(values).returning(notes.c.id))
    if id is None:
        id = connection.execute(insert(notes).returning(notes.c.id), values).scalar_one()
    for table in (note_versions, links, schema.evidence):
        connection.execute(delete(table).where(table.c.note_id == id))
    connection.execute(insert(note_versions), [row | {"note_id": id} for row in rows])
    if record.links:
        connection.execute(insert(links), [asdict(link) | {"note_id": id} for link in record.links])
    add_evidence(connection, id, record.evidence)
    return note


def put_event(connection: Connection, record: EventRecord) -> None:
    values = asdict(record)
    subjects = set(values.pop("subjects"))
    id = connection.execute(insert(events).returning(events.c.id), values).scalar_one()
    if subjects:
        connection.execute(insert(event_subjects), [{"event_id": id, "key": key} for key in subjects])
