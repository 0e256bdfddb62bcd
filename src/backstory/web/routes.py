"""How a page offers itself, and how its address is written."""

from collections.abc import Callable
from typing import TYPE_CHECKING
from urllib.parse import quote, urlencode

from starlette.responses import Response

if TYPE_CHECKING:
    from backstory.web.visits import Visit

ROOT = "/ui"

Handler = Callable[["Visit"], Response]
HANDLERS: dict[tuple[str, str], Handler] = {}


def page(path: str) -> Callable[[Handler], Handler]:
    """Answer GET. It must change nothing."""
    return lambda handler: HANDLERS.setdefault(("GET", path), handler)


def action(path: str) -> Callable[[Handler], Handler]:
    """Answer POST, from a form of this app's own."""
    return lambda handler: HANDLERS.setdefault(("POST", path), handler)


def url(path: str, /, *parts: object, **query: object) -> str:
    """`url("/notes", id, "edit", version=2)`. A query's value that is None, False or empty is left out."""
    kept = {name: value for name, value in query.items() if value is not False and value not in (None, "")}
    tail = "".join(f"/{quote(str(part), safe='')}" for part in parts)
    return f"{ROOT}{path}{tail}" + (f"?{urlencode(kept, doseq=True)}" if kept else "")
