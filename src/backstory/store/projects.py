"""Match names and places to projects."""

import itertools
import re
from datetime import UTC, datetime

from sqlalchemy import Connection, Select, bindparam, insert, select

from backstory.model.errors import NotFoundError
from backstory.model.notes import slug
from backstory.model.projects import Place
from backstory.store.project_names import LINEAGE, NAME, Project, add_alias, by_folder, merge, named
from backstory.store.schema import aliases, projects

__all__ = ["Project"]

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
    if project := named(connection, wanted):
        return project
    known = _known(connection, values := [wanted, *parents_of(wanted)])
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
        return find_project(connection, wanted) or _create_named(connection, wanted)
    found = _matches(connection, wanted) or [
        _unclaimed(connection, wanted.name) or create_project(connection, wanted.name, *_qualified(wanted))
    ]
    project, *twins = found
    for twin in twins:
        merge(connection, twin, project, datetime.now(UTC))
    for kind, value in aliases_of(wanted):
        add_alias(connection, project, kind, value)
    return project


def aliases_of(place: Place) -> list[tuple[str, str]]:
    found = {"remote": place.remote, "root_commit": place.root_commit, "folder": place.folder}
    return [(kind, value) for kind, value in found.items() if value]


def _known(connection: Connection, values: list[str]) -> dict[tuple[str, str], Project]:
    rows = connection.execute(_BY_VALUE, {"values": values})
    return {(kind, value): Project(id, name) for kind, value, id, name in rows}


def _matches(connection: Connection, place: Place) -> list[Project]:
    """Return the projects that are this place, the surest first."""
    own = aliases_of(place)
    parents = [] if place.remote or place.root_commit else parents_of(place.folder or "")
    known = _known(connection, [value for _, value in own] + parents)
    found = [known[alias] for alias in own if alias in known and alias[0] != "folder"]
    at_folder = known.get(("folder", place.folder or ""))
    if at_folder and at_folder not in found and not _differs(place, _proof_of(connection, at_folder)):
        found.append(at_folder)
    # A folder that cannot be inspected belongs to a known repository around it.
    around = (known["folder", parent] for parent in parents if ("folder", parent) in known)
    return list(dict.fromkeys(found)) or [project for project in around if _proof_of(connection, project)][:1]


def stored_aliases(connection: Connection, project_id: int) -> list[tuple[str, str]]:
    query = select(aliases.c.kind, aliases.c.value).where(aliases.c.project_id == project_id)
    return sorted((kind, value) for kind, value in connection.execute(query))


def _proof_of(connection: Connection, project: Project) -> list[tuple[str, str]]:
    return [
        alias for alias in stored_aliases(connection, project.id) if alias[0] in ("remote", "root_commit")
    ]


def _differs(place: Place, proof: list[tuple[str, str]]) -> bool:
    """A folder can come to hold another repository. One that only moved to a new owner keeps its name."""
    names = {value.rpartition("/")[2] for kind, value in proof if kind == "remote"}
    if place.root_commit and any(kind == "root_commit" for kind, _ in proof):
        return True
    return bool(place.remote and names and place.remote.rpartition("/")[2] not in names)


def parents_of(folder: str) -> list[str]:
    """The nearest first, for the paths of any platform."""
    return [folder[: slash.start()] for slash in re.finditer(r"(?<=.)[/\\]", folder)][::-1]


def _unclaimed(connection: Connection, name: str) -> Project | None:
    """A project that was only ever named, as by `--project shop`, goes to the first place of that name."""
    project = named(connection, name)
    claims = [kind for kind, _ in stored_aliases(connection, project.id)] if project else []
    return None if set(claims) - {NAME, LINEAGE} else project


def _qualified(place: Place) -> list[str]:
    parts = re.split(r"[/\\]", place.remote or place.folder or "")
    return [f"{slug(parts[-2])}-{place.name}"] if len(parts) > 1 and parts[-2] else []


def create_project(connection: Connection, name: str, *others: str) -> Project:
    """Take the first name that has a folder under `projects/` to itself."""
    taken = by_folder(connection)
    # A long name's folder is cut short, and would lose a number at its end.
    numbered = (f"{slug(name, 7)[:50]}-{number}" for number in itertools.count(2))
    free = next(one for one in itertools.chain([name], others, numbered) if slug(one) not in taken)
    id = connection.execute(insert(projects).values(name=free).returning(projects.c.id)).scalar_one()
    return Project(id, free)


def _create_named(connection: Connection, name: str) -> Project:
    project = create_project(connection, name)
    for kind in (NAME, LINEAGE) if project.name != name else ():
        add_alias(connection, project, kind, name)
    return project
