"""The graph of themes, notes and the things that they name."""

from datetime import date, timedelta

from starlette.responses import Response

from backstory.model.browsing import Facets
from backstory.model.shelves import Graph, Node
from backstory.web.graph_layout import BOX_HEIGHT, WIDTH, laid_out
from backstory.web.routes import page
from backstory.web.visits import Visit

_STEP = timedelta(days=7)


@page("/graph")
def graph(visit: Visit) -> Response:
    given = {name: visit.query.text(name) for name in ("focus", "entity", "project")}
    as_of = visit.query.day("on", end=True)
    found = visit.call("note_graph", Graph, as_of=as_of, **given)
    today = visit.now.astimezone(visit.zone).date()
    day = min(date.fromisoformat(visit.query["on"].strip()), today) if as_of else today

    def around(node: Node) -> str:
        is_entity = node.group == "entity"
        return visit.here(focus=None if is_entity else node.id, entity=node.id if is_entity else None)

    return visit.render(
        "graph.html",
        graph=found,
        layout=laid_out(found),
        width=WIDTH,
        box_height=BOX_HEIGHT,
        around=around,
        today=today,
        earlier=day - date.min > _STEP and visit.here(on=day - _STEP),
        later=day < today and visit.here(on=day + _STEP if day + _STEP < today else None),
        is_narrowed=bool(as_of or any(given.values())),
        projects=visit.call("facets", Facets).projects,
    )
