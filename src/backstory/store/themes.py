"""Themes, and what they include."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, null, select

from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.model.themes import Page, Theme
from backstory.store.database import among, in_chunks
from backstory.store.dreamed import is_undreamed
from backstory.store.notes import holds, list_notes, note_of
from backstory.store.schema import evidence, links, note_versions, notes, projects, sessions, turns
from backstory.store.visibility import visible

INCLUDES = "includes"
IS_THEME = notes.c.kind == "theme"
# A theme is seen by everyone, so it holds nothing that is not.
MAY_BE_INCLUDED = (notes.c.audience == "store") & notes.c.kind.not_in(["theme", "profile"])
IS_INCLUDED = (links.c.relation == INCLUDES) & links.c.retracted.is_(None)


def latest_themes(
    connection: Connection, caller: Caller, now: datetime, limit: int
) -> tuple[list[Note], int]:
    """Return those that changed last, without their evidence, and how many more there are."""
    wanted = (notes.c.project_id.is_(None), IS_THEME, holds(now), visible(notes, caller))
    query = select(notes, null().label("project")).where(*wanted)
    rows = connection.execute(
        query.order_by(notes.c.recorded.desc(), notes.c.valid_from.desc(), notes.c.key).limit(limit)
    ).all()
    total = connection.scalar(select(func.count()).where(*wanted)) or 0 if len(rows) == limit else len(rows)
    return [note_of(row) for row in rows], total - len(rows)


def reaching_into(project_id: int | None) -> ColumnElement[bool]:
    """Themes belong to no project, but their sessions do."""
    theirs = select(sessions.c.id).where(
        sessions.c.key == links.c.target, sessions.c.project_id == project_id
    )
    return select(links.c.id).where(links.c.note_id == notes.c.id, IS_INCLUDED, theirs.exists()).exists()


def in_project(connection: Connection, ids: Collection[str], project_id: int | None) -> set[str]:
    return among(connection, select(notes.c.key).where(reaching_into(project_id)), notes.c.key, ids)


def including(connection: Connection, caller: Caller, members: Collection[str]) -> dict[str, list[str]]:
    """Return the ids of each member's themes. An archived one keeps its members."""
    query = select(links.c.target, notes.c.key).join_from(links, notes).order_by(notes.c.key)
    query = query.where(IS_INCLUDED, IS_THEME, notes.c.status != "superseded", visible(notes, caller))
    found: dict[str, list[str]] = {}
    for chunk in in_chunks(sorted(members)):
        for member, theme in connection.execute(query.where(links.c.target.in_(chunk))):
            found.setdefault(member, []).append(theme)
    return found


def members_of(connection: Connection, id: str) -> tuple[set[str], set[str]]:
    """Return what a theme includes, and what was taken out of it."""
    query = select(links.c.target, links.c.retracted).join_from(links, notes)
    rows = connection.execute(query.where(notes.c.key == id, links.c.relation == INCLUDES)).all()
    members = {target for target, retracted in rows if retracted is None}
    return members, {target for target, _ in rows} - members


def included_since(connection: Connection, id: str, moment: datetime) -> set[str]:
    query = select(links.c.target).join_from(links, notes)
    return set(connection.scalars(query.where(notes.c.key == id, IS_INCLUDED, links.c.recorded > moment)))


def undreamed(connection: Connection, caller: Caller, keys: Collection[str]) -> set[str]:
    query = select(sessions.c.key).where(is_undreamed(connection, caller))
    return among(connection, query, sessions.c.key, keys)


def is_pinned(connection: Connection, id: str) -> bool:
    """Whether anyone but a dream has written, named or moved it."""
    query = select(note_versions.c.author, note_versions.c.path).join_from(note_versions, notes).distinct()
    states = connection.execute(query.where(notes.c.key == id)).all()
    return len(states) > 1 or any(author != "dream" for author, _ in states)


def sessions_of_turns(connection: Connection, ids: Collection[str]) -> set[str]:
    return among(connection, select(sessions.c.key).join_from(turns, sessions), turns.c.key, ids)


def notes_near(
    connection: Connection, caller: Caller, keys: Collection[str], now: datetime, limit: int
) -> list[Note]:
    """Those that cite one of these sessions, or were saved in its project while it ran."""
    cited = select(turns.c.key).join_from(turns, sessions).where(sessions.c.key.in_(keys))
    citing = select(evidence.c.note_id).where(evidence.c.reference.in_(cited))
    other = notes.alias()
    during = (other.c.project_id == sessions.c.project_id) & other.c.valid_from.between(
        sessions.c.started, sessions.c.ended
    )
    saved = select(other.c.id).join_from(sessions, other, during).where(sessions.c.key.in_(keys))
    near = notes.c.id.in_(citing.union(saved))
    return list_notes(connection, caller, near, MAY_BE_INCLUDED, holds(now), limit=limit)


def described(connection: Connection, caller: Caller, themes: Sequence[Note]) -> list[Theme]:
    listed = []
    for note in themes:
        page, (members, _) = Page.read(note.text), members_of(connection, note.id)
        worked = select(sessions.c.key, projects.c.name, sessions.c.ended).outerjoin_from(sessions, projects)
        worked = worked.where(sessions.c.key.in_(members), visible(sessions, caller))
        rows = connection.execute(worked.order_by(sessions.c.started, sessions.c.key)).all()
        known = select(notes.c.key).where(notes.c.key.in_(members), visible(notes, caller))
        listed.append(
            Theme(
                *(note.id, page.name, page.summary, page.keywords, note.path),
                projects=tuple(sorted({row.name for row in rows if row.name})),
                sessions=tuple(row.key for row in rows),
                notes=tuple(connection.scalars(known.order_by(notes.c.key))),
                time=max((row.ended for row in rows), default=note.time),
            )
        )
    return listed
