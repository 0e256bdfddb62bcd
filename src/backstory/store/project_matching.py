"""Find, among this store's projects, one that another store describes."""

from sqlalchemy import Connection, select

from backstory.model.export import ProjectRecord
from backstory.model.notes import slug
from backstory.model.projects import by_strength
from backstory.store import project_names
from backstory.store.project_names import LINEAGE, NAME, Project
from backstory.store.projects import create_project, ensure_project, stored_aliases
from backstory.store.schema import aliases, projects
from backstory.store.upserts import upsert


def is_known(connection: Connection, record: ProjectRecord) -> bool:
    return bool(_matches(connection, record))


def adopt(connection: Connection, record: ProjectRecord) -> Project:
    """Find or make the project, and follow the other side's renames and merges. Notes keep their paths."""
    found = sorted(
        _matches(connection, record), key=lambda project: (project.name != record.name, project.id)
    )
    if not found:
        is_claimed = any(kind not in (NAME, LINEAGE) for kind, _ in record.aliases)
        found = [(create_project if is_claimed else ensure_project)(connection, record.name)]
    project, *twins = found
    for twin in twins:
        project_names.merge(connection, twin, project, None)
    if (NAME, project.name) in record.aliases and slug(record.name) not in project_names.by_folder(
        connection
    ):
        project = project_names.rename(connection, project, record.name, None)
    names = set(connection.scalars(select(projects.c.name))) if record.aliases else set()
    for kind, value in record.aliases:
        if kind not in (NAME, LINEAGE) or value not in names:
            alias = upsert(connection, aliases).values(kind=kind, value=value, project_id=project.id)
            connection.execute(alias.on_conflict_do_nothing())
    return project


def _matches(connection: Connection, record: ProjectRecord) -> list[Project]:
    surest, weaker = by_strength(record.name, record.aliases)
    values = [value for _, value in surest + weaker]
    sharing = select(aliases.c.project_id).where(aliases.c.value.in_(values))
    found = []
    for row in connection.execute(
        select(projects).where(projects.c.name.in_(values) | projects.c.id.in_(sharing))
    ).all():
        its_surest, its_weaker = by_strength(row.name, stored_aliases(connection, row.id))
        if set(surest) & {*its_surest, *its_weaker} or set(its_surest) & set(weaker):
            found.append(Project(*row))
    return found
