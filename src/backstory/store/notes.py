"""Notes, with every version that they have had."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, and_, func, insert, or_, select, update

from backstory.model.errors import InputError, NotFoundError
from backstory.model.note_paths import folded
from backstory.model.notes import Evidence, Note, Task
from backstory.model.scopes import Caller
from backstory.store.database import in_chunks, next_revision
from backstory.store.schema import evidence, links, note_versions, notes, projects
from backstory.store.upserts import upsert
from backstory.store.visibility import visible

SUPERSEDES = "supersedes"
# In the details of a pending note that lacks only its prompt. Any later version drops it.
QUOTABLE = "quotable"
TASK_STATE = func.coalesce(notes.c.details[("task", "state")].as_string(), "open")

_SHORTENED_ID = re.compile(r"n-[a-z2-7]{4,12}")
_NOTES = select(notes, projects.c.name.label("project")).outerjoin_from(notes, projects)
_VERSIONS = select(
    *(note_versions, notes.c.id, notes.c.key, notes.c.agent, notes.c.standing),
    projects.c.name.label("project"),
).select_from(note_versions.join(notes).outerjoin(projects))


def holds(at: datetime | ColumnElement[datetime], table: Table = notes) -> ColumnElement[bool]:
    """Current, and not expired at that moment. Never NULL, so it can be negated."""
    return and_(table.c.status == "current", or_(table.c.expires.is_(None), table.c.expires > at))


def true_at(moment: datetime, table: Table = notes) -> ColumnElement[bool]:
    """A retired note was true until it was retired. A pending one never was."""
    ends = (or_(end.is_(None), end > moment) for end in (table.c.valid_to, table.c.expires))
    return and_(table.c.status != "pending", table.c.valid_from <= moment, *ends)


def _latest_by(known_at: datetime) -> ColumnElement[bool]:
    earlier = note_versions.alias()
    latest = select(func.max(earlier.c.version)).where(
        earlier.c.note_id == note_versions.c.note_id, earlier.c.recorded <= known_at
    )
    return note_versions.c.version == latest.scalar_subquery()


def true_note_ids(caller: Caller, as_of: datetime, known_at: datetime | None) -> Select[int]:
    """The row ids of what was true at `as_of`, by what was recorded until `known_at`."""
    seen = select(notes.c.id).where(visible(notes, caller))
    if known_at is None:
        return seen.where(true_at(as_of))
    return seen.join(note_versions).where(_latest_by(known_at), true_at(as_of, note_versions))


def with_hashes(values: dict[str, Any]) -> dict[str, Any]:
    """Every write of a note's path or text goes through this."""
    path = {"path_hash": _hash(folded(values["path"]))} if "path" in values else {}
    return values | path | ({"text_hash": _hash(values["text"])} if "text" in values else {})


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def has_text(text: str) -> ColumnElement[bool]:
    return (notes.c.text_hash == _hash(text)) & (notes.c.text == text)


def add_note(connection: Connection, values: dict[str, Any]) -> int:
    first = {**with_hashes(values), "version": 1, "revision": next_revision(connection)}
    id: int = connection.execute(insert(notes).returning(notes.c.id), first).scalar_one()
    _keep_version(connection, id)
    return id


def revise_note(connection: Connection, key: str, now: datetime, **changes: Any) -> int:
    """Write a new version, and return the note's row id."""
    revised = update(notes).where(notes.c.key == key).returning(notes.c.id)
    step = {"version": notes.c.version + 1, "recorded": now, "revision": next_revision(connection)}
    id: int = connection.execute(revised.values(with_hashes(changes) | step)).scalar_one()
    _keep_version(connection, id)
    return id


def _keep_version(connection: Connection, id: int) -> None:
    kept = [column.name for column in note_versions.columns if column.name != "note_id"]
    current = select(notes.c.id, *(notes.c[name] for name in kept)).where(notes.c.id == id)
    connection.execute(insert(note_versions).from_select(["note_id", *kept], current))


def state_of(note: Note) -> dict[str, Any]:
    """The columns that a version keeps, but for the time of its recording."""
    details = {
        "reasons": note.reasons,
        "rejected": note.rejected,
        "task": note.task and asdict(note.task),
        "would_supersede": note.would_supersede,
        "metadata": note.metadata,
    }
    plain = ("kind", "path", "status", "text", "author", "valid_from", "valid_to", "subject", "expires")
    filled = {name: value for name, value in details.items() if value}
    return {name: getattr(note, name) for name in plain} | {"details": filled}


def note_of(row: Row[*tuple[Any, ...]]) -> Note:
    """Without its links and evidence."""
    task = row.details.get("task")
    return Note(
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
        would_supersede=row.details.get("would_supersede"),
        subject=row.subject,
        reasons=tuple(row.details.get("reasons", ())),
        rejected=tuple(row.details.get("rejected", ())),
        expires=row.expires,
        task=task and Task(**task | {"blockers": tuple(task["blockers"])}),
        standing=row.standing,
        metadata=row.details.get("metadata", {}),
    )


def row_id(connection: Connection, key: str) -> int:
    id: int = connection.execute(select(notes.c.id).where(notes.c.key == key)).scalar_one()
    return id


def add_link(connection: Connection, note_id: int, relation: str, target: str, now: datetime) -> None:
    connection.execute(insert(links).values(note_id=note_id, relation=relation, target=target, recorded=now))


def retract_links(connection: Connection, relation: str, target: str, now: datetime) -> None:
    standing = (links.c.relation == relation, links.c.target == target, links.c.retracted.is_(None))
    connection.execute(update(links).where(*standing).values(retracted=now))


def add_evidence(connection: Connection, note_id: int, items: Iterable[Evidence]) -> None:
    if rows := [asdict(item) | {"note_id": note_id} for item in items]:
        connection.execute(upsert(connection, evidence).on_conflict_do_nothing(), rows)


def keys_at(connection: Connection, path: str, *conditions: ColumnElement[bool]) -> list[str]:
    """The notes that a file system which ignores letter case would put in this file."""
    alike = notes.c.path_hash == _hash(folded(path))
    rows = connection.execute(select(notes.c.key, notes.c.path).where(alike, *conditions))
    return [key for key, its in rows if folded(its) == folded(path)]


def free_path(connection: Connection, folder: str, name: str, key: str, *rivals: ColumnElement[bool]) -> str:
    plain = f"{folder}/{name}.md"
    return f"{folder}/{name}-{key[2:]}.md" if keys_at(connection, plain, *rivals) else plain


def require_note(connection: Connection, caller: Caller, id: str) -> Note:
    if note := find_note(connection, caller, id.strip()):
        return note
    raise NotFoundError(f"There is no note {id!r}. Nothing was changed. `backstory notes` lists their ids.")


def find_note(connection: Connection, caller: Caller, id: str) -> Note | None:
    """By its id, by how that begins, or by its path, which the vault's links give without `.md`."""
    if not _SHORTENED_ID.fullmatch(id):
        named = or_(notes.c.key == id, notes.c.path.in_([id, f"{id}.md"]))
        return min(list_notes(connection, caller, named), key=lambda note: len(note.path), default=None)
    found = list_notes(connection, caller, notes.c.key.startswith(id), limit=6)
    if len(found) > 1:
        choices = ", ".join(note.id for note in found)
        raise InputError(f"The ids of several notes begin with {id!r}. Name one of them: {choices}.")
    return found[0] if found else None


def count_notes(connection: Connection, caller: Caller, *conditions: ColumnElement[bool]) -> int:
    query = select(func.count()).select_from(notes).where(visible(notes, caller), *conditions)
    return connection.scalar(query) or 0


def list_notes(
    connection: Connection,
    caller: Caller,
    *conditions: ColumnElement[bool],
    limit: int | None = None,
    known_at: datetime | None = None,
) -> list[Note]:
    """The newest first. With `known_at`, each as it then stood; its state is then in `note_versions`."""
    query, table = (_VERSIONS.where(_latest_by(known_at)), note_versions) if known_at else (_NOTES, notes)
    query = query.where(visible(notes, caller), *conditions)
    rows = connection.execute(query.order_by(table.c.valid_from.desc(), notes.c.key).limit(limit)).all()
    return _completed(connection, rows, [known_at] * len(rows))


def list_versions(connection: Connection, key: str) -> list[Note]:
    """The oldest first, each with the links that stood when it was written."""
    rows = connection.execute(_VERSIONS.where(notes.c.key == key).order_by(note_versions.c.version)).all()
    return _completed(connection, rows, [*(row.recorded for row in rows[:-1]), None])


def _completed(
    connection: Connection, rows: Sequence[Row[*tuple[Any, ...]]], moments: Sequence[datetime | None]
) -> list[Note]:
    """Links join only notes of one audience, so they show nothing that is hidden."""
    linked, cited = defaultdict(list), defaultdict(list)
    chains = select(notes.c.key, links).join_from(links, notes).where(links.c.relation == SUPERSEDES)
    chains = chains.order_by(links.c.id)
    for chunk in in_chunks(list({row.id: row.key for row in rows}.items())):
        ids, keys = zip(*chunk, strict=True)
        for link in connection.execute(chains.where(links.c.note_id.in_(ids) | links.c.target.in_(keys))):
            linked[link.key].append(link)
            linked[link.target].append(link)
        for id, *item in connection.execute(
            select(evidence).where(evidence.c.note_id.in_(ids)).order_by(*evidence.primary_key)
        ):
            cited[id].append(Evidence(*item))
    completed = []
    for row, moment in zip(rows, moments, strict=True):
        standing = [link for link in linked[row.key] if _stood(link.recorded, link.retracted, moment)]
        older = tuple(sorted({link.target for link in standing if link.key == row.key}))
        newer = next((link.key for link in standing if link.target == row.key), None)
        completed.append(
            replace(note_of(row), supersedes=older, superseded_by=newer, evidence=tuple(cited[row.id]))
        )
    return completed


def _stood(recorded: datetime, retracted: datetime | None, moment: datetime | None) -> bool:
    if moment is None:
        return retracted is None
    return recorded <= moment and (retracted is None or retracted > moment)
