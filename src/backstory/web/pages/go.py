"""A link that leads to whatever an id names."""

from starlette.responses import Response

from backstory.model.browsing import Located
from backstory.model.errors import NotFoundError
from backstory.web.routes import page, url
from backstory.web.visits import Visit


@page("/go/{id:path}")
def go(visit: Visit) -> Response:
    id = visit.path["id"].strip()
    if not (found := id and visit.call("locate", list[Located], ids=[id])):
        raise NotFoundError(f"No note, turn or session here has the id {id!r}. It may have been forgotten.")
    return visit.redirect(address_of(found[0]))


def address_of(located: Located) -> str:
    if located.kind == "turn":
        return f"{url('/sessions', located.session, turn=located.id)}#{located.id}"
    return url({"session": "/sessions", "theme": "/themes"}.get(located.kind, "/notes"), located.id)
