"""Notes, with every version that they have had."""

import itertools
from collections import defaultdict
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, or_, select, update

from backstory.model.errors import NotFoundError
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.store.database import in_chunks, next_revision
from backstory.store.schema import links, note_versions, notes, projects
from backstory.store.visibility import visible

SUPERSEDES = "supersedes"

_NOTES = select(notes, projects.c.name.label("project")).outerjoin_from(notes, projects)


def add_note(connection: Connection, values: dict[str, Any]) -> int:
    first = {**values, "version": 1, "revision": next_revision(connection)}
    id: int = connection.execute(insert(notes).returning(notes.c.id), first).scalar_one()
    _keep_version(connection, id)
    return id


def revise_note(connection: Connection, key: str, now: datetime, **changes: Any) -> int:
    """Write a new version, and return the note's row id."""
    revised = update(notes).where(notes.c.key == key).returning(notes.c.id)
    step = {"version": notes.c.version + 1, "recorded": now, "revision": next_revision(connection)}
    id: int = connection.execute(revised.values({**changes, **step})).scalar_one()
    _keep_version(connection, id)
    return id


def _keep_version(connection: Connection, id: int) -> None:
    kept = [column.name for column in note_versions.columns if column.name != "note_id"]
    current = select(notes.c.id, *(notes.c[name] for name in kept)).where(notes.c.id == id)
    connection.execute(insert(note_versions).from_select(["note_id", *kept], current))


def add_link(connection: Connection, note_id: int, relation: str, target: str, now: datetime) -> None:
    connection.execute(insert(links).values(note_id=note_id, relation=relation, target=target, recorded=now))


def free_path(connection: Connection, folder: str, name: str, key: str) -> str:
    paths = itertools.chain([f"{folder}/{name}.md"], [f"{folder}/{name}-{key[2:]}.md"])
    return next(
        path for path in paths if not connection.scalar(select(notes.c.id).where(notes.c.path == path))
    )


def require_note(connection: Connection, caller: Caller, id: str) -> Note:
    if note := find_note(connection, caller, id):
        return note
    raise NotFoundError(f"There is no note {id!r}. Nothing was changed. `backstory notes` lists their ids.")


def find_note(connection: Connection, caller: Caller, id: str) -> Note | None:
    """By id or by path."""
    return next(iter(list_notes(connection, caller, or_(notes.c.key == id, notes.c.path == id))), None)


def count_notes(connection: Connection, caller: Caller, *conditions: ColumnElement[bool]) -> int:
    query = select(func.count()).select_from(notes).where(visible(notes, caller), *conditions)
    return connection.scalar(query) or 0


def list_notes(
    connection: Connection, caller: Caller, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Note]:
    """The newest first."""
    query = _NOTES.where(visible(notes, caller), *conditions)
    rows = connection.execute(query.order_by(notes.c.valid_from.desc(), notes.c.key).limit(limit)).all()
    replaces, replaced_by = _chains(connection, [row.key for row in rows])
    return [
        Note(
            id=row.key,
            kind=row.kind,
            text=row.text,
            path=row.path,
            status=row.status,
            project=row.project,
            agent=row.agent,
            author=row.author,
            version=row.version,
            time=row.recorded,
            valid_from=row.valid_from,
            valid_to=row.valid_to,
            supersedes=tuple(sorted(replaces[row.key])),
            superseded_by=replaced_by.get(row.key),
        )
        for row in rows
    ]


def _chains(connection: Connection, keys: list[str]) -> tuple[dict[str, set[str]], dict[str, str]]:
    """A note only supersedes notes of its own scope, so these links show nothing that is hidden."""
    replaces: dict[str, set[str]] = defaultdict(set)
    replaced_by: dict[str, str] = {}
    standing = select(notes.c.key, links.c.target).join_from(links, notes)
    standing = standing.where(links.c.relation == SUPERSEDES, links.c.retracted.is_(None))
    for chunk in in_chunks(keys):
        for new, old in connection.execute(
            standing.where(notes.c.key.in_(chunk) | links.c.target.in_(chunk))
        ):
            replaces[new].add(old)
            replaced_by[old] = new
    return replaces, replaced_by
