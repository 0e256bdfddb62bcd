"""What one store can tell a router that chooses among several."""

from backstory.model.validation import Name
from backstory.operations.context import Context, operation
from backstory.store import history
from backstory.store.projects import find_project, stored_aliases
from backstory.store.schema import sessions


@operation
def session_folder(context: Context, *, client: Name, session: Name) -> str | None:
    """Return the folder that a session began in, if this store has it."""
    named = sessions.c.client == client, sessions.c.source_id == session
    with context.store.read() as connection:
        return next((one.folder for one in history.list_sessions(connection, context.caller, *named)), None)


@operation
def repository_folders(context: Context, *, remote: Name) -> list[str]:
    """List the folders in which this store has seen a repository."""
    with context.store.read() as connection:
        project = find_project(connection, remote)
        known = stored_aliases(connection, project.id) if project else []
    return [value for kind, value in known if kind == "folder"]


@operation
def own_folder(context: Context) -> str | None:
    """Return where copies of this store's text belong. None if nothing may be written there."""
    return str(context.store.folder) if context.store.folder and not context.store.refusal else None


@operation
def unreached(context: Context) -> list[str]:
    """Say what the last search had to do without: a model here, and attached stores behind a router."""
    return list(filter(None, [context.searcher.models.trouble]))
