"""Search history and notes."""

from backstory.model.errors import InputError
from backstory.model.projects import Place
from backstory.model.results import Hit
from backstory.model.validation import Count, Name, Text, Time
from backstory.operations.context import Context, operation
from backstory.recall.filters import Filters, Kind
from backstory.recall.hits import hits_of
from backstory.recall.scene import Standpoint
from backstory.recall.searcher import Request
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
    kind: Kind | None = None,
    file: Name | None = None,
    since: Time | None = None,
    until: Time | None = None,
    as_of: Time | None = None,
    known_at: Time | None = None,
    explain: bool = False,
) -> list[Hit]:
    """Return the best hits. The current project's rank first, and others stay in reach."""
    if only_project and not project:
        raise InputError("A search of only one project needs that project. Name it.")
    standpoint = standpoint_in(context, project, required=only_project)
    within = standpoint.project_id if only_project else None
    filters = Filters(within, client, kind, file, since, until, as_of, known_at)
    request = Request(query, context.caller, now or context.clock().astimezone(), standpoint, filters, limit)
    with context.store.read() as connection:
        ranked = context.searcher.rank(connection, request)
        return hits_of(connection, ranked, limit, explain=explain) if ranked else []


@operation
def refine(context: Context) -> int:
    """Spare later searches the transformer's work on a few passages, the newest first. 0 when done."""
    fine = context.searcher.models.fine()
    # An endpoint may charge, so it is only asked for what a search needs.
    return fine.fill(context.store) if fine and not context.settings.embedding.url else 0


def standpoint_in(context: Context, project: str | Place | None, *, required: bool = False) -> Standpoint:
    if project is None:
        return Standpoint()
    with context.store.read() as connection:
        found = (require_project if required else find_project)(connection, project)
    return Standpoint.at(found.id if found else None, None if isinstance(project, str) else project)
