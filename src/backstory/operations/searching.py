"""Search history and notes."""

from backstory.model.projects import Place
from backstory.model.results import Hit
from backstory.model.validation import Count, Name, Text, Time
from backstory.operations.context import Context, operation
from backstory.recall.searcher import Filters
from backstory.store.projects import find_project, require_project


@operation
def search(
    context: Context,
    *,
    query: Text,
    project: Name | Place | None = None,
    limit: Count = 10,
    now: Time | None = None,
    only_project: bool = False,
    client: Name | None = None,
    kind: Name | None = None,
    file: Name | None = None,
    since: Time | None = None,
    until: Time | None = None,
    explain: bool = False,
) -> list[Hit]:
    """Return the best hits. The current project's rank first, and others stay in reach."""
    with context.store.read() as connection:
        current = (
            require_project(connection, project)
            if only_project and project
            else find_project(connection, project)
        )
    filters = Filters(current.id if current and only_project else None, client, kind, file, since, until)
    return context.searcher.search(query, context.caller, filters, limit)
