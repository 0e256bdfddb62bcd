"""List, rename and merge projects, and move a session to another."""

from collections import defaultdict

from sqlalchemy import ColumnElement, Connection, Table, func, select

from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.history import GIT
from backstory.model.notes import slug
from backstory.model.projects import KnownProject, Place
from backstory.model.redaction import redact
from backstory.model.validation import Name
from backstory.operations.context import Context, operation
from backstory.store import history, project_names, schema
from backstory.store.database import among
from backstory.store.notes import holds
from backstory.store.owners import written_by
from backstory.store.projects import ensure_project, require_project
from backstory.store.visibility import visible


@operation
def projects(context: Context) -> list[KnownProject]:
    """List projects by name, each with how much of it the caller can see."""
    with context.store.read() as connection:
        return list(_listed(connection, context).values())


@operation
def rename_project(context: Context, *, project: Name | Place, name: Name) -> KnownProject:
    """Give a project another name. Its notes' paths follow, and the old name still finds it."""
    name = name.strip()
    if not any(map(str.isalnum, name)) or not name.isprintable() or "/" in name or "\\" in name:
        raise InputError("A project's name needs a letter or a digit, and no slash. Nothing was changed.")
    if redact(name) != name:
        raise InputError("That name looks like a secret. Nothing was changed. Choose another.")
    with context.store.write() as connection:
        found = require_project(connection, project)
        rival = project_names.by_folder(connection).get(slug(name), found)
        if rival.id != found.id:
            raise ConflictError(
                f"The name {name!r} belongs to the project {rival.name!r}. Nothing was changed. "
                "Choose another, or join the two with `backstory projects merge`."
            )
        if name != found.name:
            project_names.rename(connection, found, name, context.clock())
        return _listed(connection, context)[found.id]


@operation
def merge_projects(context: Context, *, project: Name | Place, into: Name | Place) -> KnownProject:
    """Make two projects one. Nothing is lost, but they cannot be parted again."""
    with context.store.write() as connection:
        source, target = require_project(connection, project), require_project(connection, into)
        if source == target:
            raise InputError(f"Both are the project {target.name!r} already. Nothing was changed.")
        project_names.merge(connection, source, target, context.clock())
        return _listed(connection, context)[target.id]


@operation
def move_session(context: Context, *, session: Name, into: Name | Place) -> KnownProject:
    """File one of your own sessions under another project, where it stays as it grows."""
    with context.store.write() as connection:
        if (found := history.find_session(connection, context.caller, session)) is None:
            raise NotFoundError(f"There is no session {session!r}. Nothing was changed.")
        own = select(schema.sessions.c.key).where(written_by(schema.sessions, context.caller))
        if not among(connection, own, schema.sessions.c.key, [found.key]):
            raise InputError(f"{found.key} is another's, and only they can move it. Nothing was changed.")
        # A folder may be new, but a name that is unknown is more likely mistyped.
        target = (ensure_project if isinstance(into, Place) else require_project)(connection, into)
        history.move_session(connection, found.key, target.id)
        return _listed(connection, context)[target.id]


def _listed(connection: Connection, context: Context) -> dict[int, KnownProject]:
    def counts(table: Table, *conditions: ColumnElement[bool]) -> dict[int, int]:
        query = select(table.c.project_id, func.count()).where(visible(table, context.caller), *conditions)
        return dict(connection.execute(query.group_by(table.c.project_id)).all())

    sessions = counts(schema.sessions, schema.sessions.c.client != GIT)
    notes = counts(schema.notes, holds(context.clock()))
    aliases: dict[int, list[str]] = defaultdict(list)
    shown = select(schema.aliases).where(schema.aliases.c.kind.in_([project_names.NAME, "remote", "folder"]))
    for alias in connection.execute(shown.order_by(schema.aliases.c.kind.desc(), schema.aliases.c.value)):
        aliases[alias.project_id].append(alias.value)
    return {
        id: KnownProject(name, sessions.get(id, 0), notes.get(id, 0), tuple(aliases[id]))
        for id, name in connection.execute(select(schema.projects).order_by(schema.projects.c.name))
    }
