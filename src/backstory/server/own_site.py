"""The web app on loopback, for the person whose machine this is."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.responses import RedirectResponse
from starlette.routing import Route
from starlette.routing import Router as App

from backstory.routing.router import Router
from backstory.server.ports import http_server, listen
from backstory.web.app import web_routes
from backstory.web.own_door import OwnDoor
from backstory.web.routes import url


@contextmanager
def own_site(router: Router, port: int = 0) -> Iterator[OwnDoor]:
    """Serve from a thread, since a window must have the main one."""
    with listen("127.0.0.1", port) as link:
        door = OwnDoor(router, link.getsockname()[1])
        to_home = Route("/", lambda _: RedirectResponse(url("/")))
        server = http_server(App([*web_routes(door, door.hosts), to_home]))
        (serving := threading.Thread(target=server.run, args=[[link]])).start()
        try:
            yield door
        finally:
            server.should_exit = True
            serving.join()
