"""Match names and places to projects."""

import itertools
import re
from dataclasses import dataclass

from sqlalchemy import Connection, Select, bindparam, delete, exists, insert, select, update

from backstory.model.errors import NotFoundError
from backstory.model.notes import slug
from backstory.model.projects import Place
from backstory.store import sqlite
from backstory.store.database import next_revision
from backstory.store.schema import aliases, notes, projects, sessions


@dataclass(frozen=True, slots=True)
class Project:
    id: int
    name: str


_BY_VALUE: Select[str, str, int, str] = (
    select(aliases.c.kind, aliases.c.value, projects.c.id, projects.c.name)
    .join_from(aliases, projects)
    .where(aliases.c.kind.in_(["remote", "root_commit", "folder"]))
    .where(aliases.c.value.in_(bindparam("values", expanding=True)))
)


def find_project(connection: Connection, wanted: str | Place | None) -> Project | None:
    """Find a project by a place, or by its name, its remote or a folder in it."""
    if wanted is None:
        return None
    if isinstance(wanted, Place):
        return next(iter(_matches(connection, wanted)), None) or _unclaimed(connection, wanted.name)
    if named := _named(connection, wanted):
        return named
    known = _known(connection, values := [wanted, *_parents(wanted)])
    return next((known[kind, v] for v in values for kind in ("remote", "folder") if (kind, v) in known), None)


def require_project(connection: Connection, wanted: str | Place) -> Project:
    if project := find_project(connection, wanted):
        return project
    names = list(connection.scalars(select(projects.c.name).order_by(projects.c.id.desc()).limit(20)))
    name = wanted.name if isinstance(wanted, Place) else wanted
    choice = f"Choose from: {', '.join(sorted(names))}." if names else "Nothing is recorded yet."
    raise NotFoundError(f"There is no project {name!r}. {choice}")


def ensure_project(connection: Connection, wanted: str | Place) -> Project:
    """Find or make the project, and learn any aliases of it that are new."""
    if isinstance(wanted, str):
        return find_project(connection, wanted) or _create(connection, wanted)
    found = _matches(connection, wanted) or [
        _unclaimed(connection, wanted.name) or _create(connection, _free_name(connection, wanted))
    ]
    project, *twins = found
    for twin in twins:
        _absorb(connection, twin, project)
    for kind, value in _aliases_of(wanted):
        statement = sqlite.insert(aliases).values(kind=kind, value=value, project_id=project.id)
        connection.execute(
            statement.on_conflict_do_update(index_elements=["kind", "value"], set_={"project_id": project.id})
        )
    return project


def _aliases_of(place: Place) -> list[tuple[str, str]]:
    found = {"remote": place.remote, "root_commit": place.root_commit, "folder": place.folder}
    return [(kind, value) for kind, value in found.items() if value]


def _known(connection: Connection, values: list[str]) -> dict[tuple[str, str], Project]:
    rows = connection.execute(_BY_VALUE, {"values": values})
    return {(kind, value): Project(id, name) for kind, value, id, name in rows}


def _matches(connection: Connection, place: Place) -> list[Project]:
    """Return the projects that are this place, the surest first."""
    own = _aliases_of(place)
    parents = [] if place.remote or place.root_commit else _parents(place.folder or "")
    known = _known(connection, [value for _, value in own] + parents)
    found = [known[alias] for alias in own if alias in known and alias[0] != "folder"]
    by_folder = known.get(("folder", place.folder or ""))
    if by_folder and by_folder not in found and not _differs(place, _proof_of(connection, by_folder)):
        found.append(by_folder)
    # A folder that cannot be inspected belongs to a known repository around it.
    around = (known["folder", parent] for parent in parents if ("folder", parent) in known)
    return list(dict.fromkeys(found)) or [project for project in around if _proof_of(connection, project)][:1]


def _proof_of(connection: Connection, project: Project) -> list[tuple[str, str]]:
    query = select(aliases.c.kind, aliases.c.value).where(aliases.c.project_id == project.id)
    return [(kind, value) for kind, value in connection.execute(query) if kind != "folder"]


def _differs(place: Place, proof: list[tuple[str, str]]) -> bool:
    """A folder can come to hold another repository. One that only moved to a new owner keeps its name."""
    names = {value.rpartition("/")[2] for kind, value in proof if kind == "remote"}
    if place.root_commit and any(kind == "root_commit" for kind, _ in proof):
        return True
    return bool(place.remote and names and place.remote.rpartition("/")[2] not in names)


def _parents(folder: str) -> list[str]:
    """The nearest first, for the paths of any platform."""
    return [folder[: slash.start()] for slash in re.finditer(r"(?<=.)[/\\]", folder)][::-1]


def _named(connection: Connection, name: str) -> Project | None:
    row = connection.execute(select(projects).where(projects.c.name == name)).first()
    return Project(*row) if row else None


def _unclaimed(connection: Connection, name: str) -> Project | None:
    """A project that was only ever named, as by `--project shop`, goes to the first place of that name."""
    claimed = exists().where(aliases.c.project_id == projects.c.id)
    row = connection.execute(select(projects).where(projects.c.name == name, ~claimed)).first()
    return Project(*row) if row else None


def _free_name(connection: Connection, place: Place) -> str:
    parts = re.split(r"[/\\]", place.remote or place.folder or "")
    qualified = [f"{slug(parts[-2])}-{place.name}"] if len(parts) > 1 and parts[-2] else []
    numbered = (f"{place.name}-{number}" for number in itertools.count(2))
    names = itertools.chain([place.name], qualified, numbered)
    return next(name for name in names if not _named(connection, name))


def _create(connection: Connection, name: str) -> Project:
    id = connection.execute(insert(projects).values(name=name).returning(projects.c.id)).scalar_one()
    return Project(id, name)


def _absorb(connection: Connection, twin: Project, project: Project) -> None:
    """Join two projects that turn out to be one repository."""
    revision = next_revision(connection)
    for table in (sessions, notes):
        moved = update(table).where(table.c.project_id == twin.id)
        connection.execute(moved.values(project_id=project.id, revision=revision))
    connection.execute(update(aliases).where(aliases.c.project_id == twin.id).values(project_id=project.id))
    connection.execute(delete(projects).where(projects.c.id == twin.id))
