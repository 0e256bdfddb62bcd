"""MCP over streamable HTTP at `/mcp`, and over the older event stream at `/sse`."""

from contextlib import AbstractAsyncContextManager

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.transport_security import TransportSecuritySettings
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from backstory.mcp.remote import RemoteServer
from backstory.server.team import limits
from backstory.server.team.api import calls_of
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry


class McpRoutes:
    def __init__(self, team: Team, telemetry: Telemetry) -> None:
        self._server = RemoteServer(lambda tool, outcome: telemetry.tool_calls.labels(tool, outcome).inc())
        size = team.settings.server.body_megabytes << 20
        # The gate has checked Host and Origin, for these routes as for all.
        checked = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        streamable = self._server.streamable_http_app(
            stateless_http=True, json_response=True, transport_security=checked, max_request_body_size=size
        )
        legacy = self._server.sse_app(transport_security=checked, max_request_body_size=size)
        # Nothing is ever sent unasked, so a GET of /mcp has no stream to give.
        self.routes = [
            Route("/mcp", _Seated(team, streamable.router), methods=["POST"]),
            Route("/sse", _Seated(team, legacy.router), methods=["GET"]),
            Route("/messages/", _Seated(team, legacy.router), methods=["POST"]),
        ]

    def running(self) -> AbstractAsyncContextManager[None]:
        return self._server.session_manager.run()


class _Seated:
    """Holds the limits, and leaves the caller where the tools and the SDK look for it."""

    def __init__(self, team: Team, app: ASGIApp) -> None:
        self._team, self._app = team, app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        grant, unread = request.state.grant, []
        request.state.transport = calls_of(self._team, request)
        if request.method == "POST":
            body = await limits.body_of(request, self._team.settings.server)
            await run_in_threadpool(limits.parsed, body)  # for its limit on nesting
            unread.append({"type": "http.request", "body": body})

        async def again() -> Message:
            return unread.pop() if unread else await receive()

        # With a user, the SDK lets only the key that opened a stream post to it.
        user = AuthenticatedUser(AccessToken(token="", client_id=grant.id, scopes=[]))
        await self._app({**scope, "user": user}, again, send)
