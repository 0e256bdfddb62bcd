"""Rename and merge projects. Their notes' paths follow, and their former names still find them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, select, union_all, update

from backstory.model.notes import slug
from backstory.store.database import next_revision
from backstory.store.notes import free_path, revise_note
from backstory.store.schema import aliases, notes, projects, sessions
from backstory.store.upserts import upsert

# Kinds of alias. Every former name is a NAME. One that a rename left is also of the LINEAGE, within which a
# program's "session 1" is one session. Two merged projects may each have had their own.
NAME, LINEAGE = "name", "lineage"


@dataclass(frozen=True, slots=True)
class Project:
    id: int
    name: str


_NAMES = union_all(
    select(projects.c.name.label("called"), projects.c.id, projects.c.name),
    select(aliases.c.value, projects.c.id, projects.c.name)
    .join_from(aliases, projects)
    .where(aliases.c.kind == NAME),
).subquery()


def named(connection: Connection, name: str) -> Project | None:
    row = connection.execute(select(_NAMES.c.id, _NAMES.c.name).where(_NAMES.c.called == name)).first()
    return Project(*row) if row else None


def by_folder(connection: Connection) -> dict[str, Project]:
    """Whose each folder under `projects/` is, or was."""
    rows = sorted(connection.execute(select(_NAMES)), key=lambda row: row.called == row.name)
    return {slug(called): Project(id, name) for called, id, name in rows}


def lineage(connection: Connection, name: str) -> list[str]:
    """Return the name, and then those that the same project had before or after a rename."""
    if (project := named(connection, name)) is None:
        return [name]
    former = select(aliases.c.value).where(aliases.c.project_id == project.id, aliases.c.kind == LINEAGE)
    names = [project.name, *sorted(connection.scalars(former))]
    return list(dict.fromkeys([name, *names])) if name in names else [name]


def add_alias(connection: Connection, project: Project, kind: str, value: str) -> None:
    statement = upsert(connection, aliases).values(kind=kind, value=value, project_id=project.id)
    connection.execute(statement.on_conflict_do_update(["kind", "value"], set_={"project_id": project.id}))


def rename(connection: Connection, project: Project, name: str, now: datetime | None) -> Project:
    renamed = Project(project.id, name)
    connection.execute(update(projects).where(projects.c.id == project.id).values(name=name))
    for kind in (NAME, LINEAGE):
        add_alias(connection, renamed, kind, project.name)
    connection.execute(delete(aliases).where(aliases.c.kind.in_([NAME, LINEAGE]), aliases.c.value == name))
    _move_notes(connection, project, renamed, now)
    return renamed


def merge(connection: Connection, source: Project, target: Project, now: datetime | None) -> None:
    _move_notes(connection, source, target, now)
    moved = update(sessions).where(sessions.c.project_id == source.id)
    connection.execute(moved.values(project_id=target.id, revision=next_revision(connection)))
    its = aliases.c.project_id == source.id
    connection.execute(delete(aliases).where(its, aliases.c.kind == LINEAGE))
    connection.execute(update(aliases).where(its).values(project_id=target.id))
    connection.execute(delete(projects).where(projects.c.id == source.id))
    add_alias(connection, target, NAME, source.name)


def _move_notes(connection: Connection, source: Project, target: Project, now: datetime | None) -> None:
    """Without a time, the paths are left to the caller: an import must not write versions of its own."""
    if now is None:
        moved = update(notes).where(notes.c.project_id == source.id)
        connection.execute(moved.values(project_id=target.id, revision=next_revision(connection)))
        return
    folder = f"projects/{slug(target.name)}"
    its = select(notes.c.key, notes.c.path).where(notes.c.project_id == source.id).order_by(notes.c.id)
    for key, path in connection.execute(its).all():
        if not path.startswith(f"{folder}/"):
            path = free_path(connection, folder, path.split("/", 2)[-1].removesuffix(".md"), key)
        elif source.id == target.id:
            continue
        revise_note(connection, key, now, path=path, project_id=target.id)
