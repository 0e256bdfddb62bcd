"""Outside sources: other MCP servers' search tools, which a search that somebody asked for also reads.

The door that was asked does this in its own process. No operation does, so no hook, brief or server can.
"""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from backstory.model.errors import BackstoryError
from backstory.model.redaction import redact
from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.model.validation import MAX_QUERY
from backstory.routing.interleaving import by_rank
from backstory.routing.mapping import store_for
from backstory.routing.outside.tokens import saved_tokens
from backstory.settings import load_settings
from backstory.settings.sources import Source
from backstory.transport import Transport

OUTSIDE = "outside"
"""The kind of a source's hits."""
AS_SOURCE = "BACKSTORY_AS_SOURCE"
"""Set for a source's process, so that a Backstory which is its own source does not start itself for ever."""
LONGEST_QUERY = 2000
# No source can be held to these.
_FILTERS = ("only_project", "client", "kind", "file", "since", "until", "as_of", "known_at")


@dataclass(frozen=True, slots=True)
class Outside:
    data: Path
    caller: Caller

    def sources(self) -> dict[str, Source]:
        """Those that this caller's searches ask."""
        settings = load_settings(self.data)
        if not settings.sources or os.environ.get(AS_SOURCE):
            return {}
        store = store_for(settings, self.caller)
        return {
            name: source
            for name, source in settings.sources.items()
            if store in source.stores and self.caller.agent in (None, *source.agents)
        }


def search_with(
    outside: Outside | None, transport: Transport, **arguments: Any
) -> tuple[list[Hit], list[str]]:
    """Search the store and its sources at once. Return the hits, and why any source gave none."""
    sources = outside.sources() if outside and _suits_sources(arguments) else {}
    query = redact(arguments["query"][:MAX_QUERY])[:LONGEST_QUERY].strip() if sources else ""
    if not (outside and query):
        return transport.call("search", list[Hit], **arguments), []
    from backstory.routing.outside.searching import Search  # the MCP SDK takes a second to import

    searches = {
        name: Search(name, source, saved_tokens(outside.data, name, source), query)
        for name, source in sources.items()
    }
    found, troubles = [transport.call("search", list[Hit], **arguments)], []
    limit = int(arguments["limit"])
    for name, search in searches.items():
        try:
            found.append([replace(hit, store=name) for hit in search.hits(limit)])
        except BackstoryError as error:
            troubles.append(f"The outside source {name!r} was left out. {error}")
    return by_rank(found, limit), troubles


def _suits_sources(arguments: Mapping[str, Any]) -> bool:
    # The store's own search says what is wrong with a query that is no text.
    is_asked = isinstance(arguments["query"], str) and bool(arguments["limit"])
    return is_asked and not any(map(arguments.get, _FILTERS))
