"""Find turns by the files that they touched."""

import posixpath
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, Text, func, or_, select, tuple_

from backstory.model.history import GIT, USER
from backstory.model.scopes import Caller
from backstory.store.database import among
from backstory.store.history import file_name
from backstory.store.schema import aliases, evidence, notes, projects, sessions, turn_files, turns
from backstory.store.visibility import visible


class Change(NamedTuple):
    """An edit or a commit of one file, with what its session knew of its whereabouts."""

    path: str
    id: int
    key: str
    source_id: str
    form: str
    speaker: str
    time: datetime
    thread: str | None
    session_id: int
    project_id: int | None
    client: str
    folder: str | None
    worktree: str | None
    session: str
    project: str | None

    @property
    def place(self) -> tuple[datetime, int]:
        return self.time, self.id


class Said(NamedTuple):
    id: int
    key: str
    time: datetime
    text: str

    @property
    def place(self) -> tuple[datetime, int]:
        return self.time, self.id


_CHANGES = select(
    turn_files.c.path,
    *turns.c["id", "key", "source_id", "form", "speaker", "time", "thread", "session_id"],
    *sessions.c["project_id", "client", "folder", "worktree", "source_id"],
    projects.c.name,
).select_from(turn_files.join(turns).join(sessions).outerjoin(projects))
_SAID = select(*turns.c[Said._fields]).order_by(turns.c.time, turns.c.id)


def turns_touching(file: str) -> Select[int]:
    """Select the row ids of turns whose recorded path ends with this relative path or name."""
    return select(turn_files.c.turn_id).where(_ends_with(file))


def _ends_with(file: str) -> ColumnElement[bool]:
    """Whole parts only, with either kind of slash."""
    file = posixpath.normpath(file.replace("\\", "/"))
    ending = "/" + file.lstrip("/")
    path = "/" + func.replace(turn_files.c.path, "\\", "/", type_=Text)
    # LIKE would ignore letter case in SQLite and heed it in PostgreSQL.
    tail = func.substr(path, func.length(path) - len(ending) + 1)
    return (turn_files.c.name == file_name(file)) & (tail == ending)


def changes_named(connection: Connection, caller: Caller, file: str) -> list[Change]:
    """Return the changes to every file that has this one's name, in whatever folder."""
    named = _CHANGES.where(turn_files.c.name == file_name(file), turns.c.form.in_(["edit", "commit"]))
    query = named.where(visible(sessions, caller)).order_by(turns.c.id, turn_files.c.path)
    return [Change._make(row) for row in connection.execute(query)]


def project_folders(connection: Connection, project_id: int | None) -> list[str]:
    query = select(aliases.c.value).where(aliases.c.project_id == project_id, aliases.c.kind == "folder")
    return sorted(connection.scalars(query))


def session_folders(connection: Connection, caller: Caller) -> list[str]:
    query = select(sessions.c.folder).where(visible(sessions, caller), sessions.c.client != GIT).distinct()
    return sorted(filter(None, connection.scalars(query)))


def requests_in(connection: Connection, session_id: int) -> list[Said]:
    """Return what a session was asked to do, in order: by the person, or else by the agent that began it."""
    main = _SAID.where(turns.c.session_id == session_id, turns.c.thread.is_(None))
    by_person = main.where(
        turns.c.form.in_(["prompt", "plan"]), or_(turns.c.form == "prompt", turns.c.speaker == USER)
    )
    rows = connection.execute(by_person).all() or connection.execute(main.where(turns.c.form == "delegation"))
    return [Said(*row) for row in rows]


def replies_between(
    connection: Connection, change: Change, first: Said | None, last: Said | None
) -> list[Said]:
    query = _SAID.where(
        turns.c.session_id == change.session_id,
        turns.c.form == "reply",
        turns.c.thread.is_not_distinct_from(change.thread),
    )
    place = tuple_(turns.c.time, turns.c.id)
    query = query.where(place > first.place) if first else query
    query = query.where(place < last.place) if last else query
    return [Said(*row) for row in connection.execute(query)]


def text_of(connection: Connection, turn_id: int) -> str:
    return str(connection.scalar(select(turns.c.text).where(turns.c.id == turn_id)))


def notes_citing(connection: Connection, references: Sequence[str]) -> set[str]:
    """Return the ids of notes that give any of these turns, commits or files as evidence."""
    return among(connection, select(notes.c.key).join_from(evidence, notes), evidence.c.reference, references)
