"""What every request passes: Host and Origin, a caller, the rate limit. And its line in the log."""

import asyncio
import ipaddress
import secrets
import time
from collections.abc import Callable, Sequence
from typing import TypeVar
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.routing import BaseRoute, Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backstory.model.access import Grant
from backstory.model.errors import AccessError, StoreError
from backstory.server.team.faults import Refusal, told
from backstory.server.team.limits import Rates
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry
from backstory.settings.serving import Serving
from backstory.transport.over_http import VERSION_HEADER, is_loopback
from backstory.version import __version__

T = TypeVar("T")

DATABASE_SECONDS = 15
_SCHEMES = ("bearer", "token")
_NO_KEY = "This needs a key: send `Authorization: Bearer KEY`. `backstory keys create NAME` makes one."
_HEADERS = {VERSION_HEADER: __version__, "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"}


class Gate:
    """A route finds its caller in `request.state.grant`. Only `open_routes` are served without one."""

    def __init__(
        self,
        app: ASGIApp,
        team: Team,
        telemetry: Telemetry,
        open_routes: Sequence[BaseRoute],
        challenge: Callable[[Request], str],
    ) -> None:
        self._app, self._team, self._telemetry = app, team, telemetry
        self._open_routes, self._challenge = open_routes, challenge
        self._rates = Rates(team.settings.server.requests_per_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        began, id, status = time.monotonic(), secrets.token_hex(8), 0
        state = scope.setdefault("state", {})

        async def sending(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                if status:  # the SDK's event stream answers a second time when it ends
                    raise ClientDisconnect
                status = message["status"]
                headers = MutableHeaders(scope=message)
                for name, value in (_HEADERS | {"Request-Id": id}).items():
                    headers.setdefault(name, value)
            await send(message)

        with self._telemetry.in_flight(id):
            try:
                headers = Headers(scope=scope)
                require_own_address(headers, self._team.settings.server)
                if all(route.matches(scope)[0] is Match.NONE for route in self._open_routes):
                    state["grant"] = await self._grant(Request(scope))
                    self._rates.take(state["grant"].id)
                await self._app(scope, receive, sending)
            except ClientDisconnect:
                pass
            except Exception as error:
                refusal = told(error)
                if not status:
                    await refusal.response()(scope, receive, sending)
            finally:
                self._telemetry.served(scope, status, time.monotonic() - began)

    async def _grant(self, request: Request) -> Grant:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        try:
            if scheme.lower() not in _SCHEMES or not token.strip():
                raise AccessError(_NO_KEY)
            return await in_time(lambda: self._team.identify(token.strip()))
        except AccessError as error:
            raise Refusal(401, error, {"WWW-Authenticate": self._challenge(request)}) from None


async def in_time(read: Callable[[], T]) -> T:
    """A database that is frozen keeps its connections open, so none of the driver's timeouts ends a call."""
    try:
        async with asyncio.timeout(DATABASE_SECONDS):
            return await run_in_threadpool(read)
    except TimeoutError:
        raise StoreError("The database gave no answer in time.") from None


def require_own_address(headers: Headers, settings: Serving) -> None:
    """Keep a web page from reaching the server through its visitor's browser."""
    host = headers.get("host", "").lower()
    if not _is_own(_name_in(host), settings):
        why = "The server does not go by that Host. Name it with `backstory serve --allow-host NAME`."
        raise Refusal(421, AccessError(why))
    own = (f"http://{host}", f"https://{host}", (settings.url or "http://").lower().rstrip("/"))
    if any(origin.lower() not in own for origin in headers.getlist("origin")):
        raise Refusal(403, AccessError("The server takes no requests from a page of another Origin."))


def _is_own(name: str, settings: Serving) -> bool:
    known = (settings.host, *settings.names, urlsplit(settings.url or "").netloc)
    if not name or is_loopback(name) or name in map(_name_in, known):
        return bool(name)
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    # Only a name can be rebound to this machine.
    return not is_loopback(settings.host)


def _name_in(host: str) -> str:
    try:
        parts = urlsplit(f"//{host}")
        # Reading the port checks it. OAuth builds its addresses from the Host.
        is_plain = parts.netloc == host and parts.port != 0 and not set(host) & set("@%")
        return (parts.hostname or "") if is_plain else ""
    except ValueError:
        return ""
