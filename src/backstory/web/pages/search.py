"""Search, and why each hit ranked."""

import re
from typing import Any, get_args

from starlette.responses import Response

from backstory.model.browsing import Facets, Located
from backstory.model.errors import InputError, NotFoundError
from backstory.model.notes import NoteKind
from backstory.model.results import Hit
from backstory.recall.terms import STOP_WORDS
from backstory.web.routes import page
from backstory.web.signals import strongest
from backstory.web.visits import Visit

_HITS, _MOST_HITS = 20, 100
_KINDS = [
    ("turn", "all of history"),
    ("prompt", "prompts"),
    ("reply", "replies"),
    ("plan", "plans"),
    ("command", "commands"),
    ("commit", "commits"),
    ("note", "all notes"),
    *((kind, f"{kind}s") for kind in get_args(NoteKind)),
]
_FILTERS = ("project", "client", "kind", "file", "since", "until")


@page("/search")
def search(visit: Visit) -> Response:
    """With `hits_only`, the part that the script puts in place as one types."""
    try:
        found, trouble = _found(visit), ""
    except (InputError, NotFoundError) as error:  # the filters stay on the page, to be corrected
        found, trouble = {}, str(error)
    values: dict[str, Any] = {
        "query": visit.query.text("q"),
        "filtered": any(map(visit.query.text, _FILTERS)),
    } | found
    if "hits_only" in visit.query:
        return visit.render("search_hits.html", trouble=trouble, **values)
    return visit.render(
        "search.html", trouble=trouble, facets=visit.call("facets", Facets), kinds=_KINDS, **values
    )


def _found(visit: Visit) -> dict[str, Any]:
    asked = visit.query
    if not (query := asked.text("q")):
        return {}
    since, until = asked.day("since"), asked.day("until", end=True)
    if since and until and since > until:
        raise InputError("The first day is later than the last, so nothing could match. Swap them.")
    limit = _MOST_HITS if asked.text("more") else _HITS
    narrowing = {name: asked.text(name) for name in ("project", "client", "kind", "file")}
    hits = visit.call(
        "search",
        list[Hit],
        query=query,
        only_project=bool(narrowing["project"]),
        since=since,
        until=until,
        limit=limit,
        explain=True,
        **narrowing,
    )
    turns = [hit.id for hit in hits if hit.kind == "turn"]
    words = set(re.findall(r"\w{2,}", query[:300].lower()))
    return {
        "hits": [(hit, strongest(hit)) for hit in hits],
        "titles": {one.id: one.title for one in visit.call("locate", list[Located], ids=turns)},
        "words": words - STOP_WORDS or words,
        "has_more": len(hits) == _HITS == limit,
        "warnings": visit.call("unreached", list[str]),
    }
