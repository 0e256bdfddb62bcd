"""The routes, behind the gate."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.exceptions import ExceptionMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from backstory.model.errors import InputError, NotFoundError
from backstory.server.team.api import api_routes, json_response
from backstory.server.team.faults import Refusal
from backstory.server.team.gate import Gate, in_time
from backstory.server.team.mcp_routes import McpRoutes
from backstory.server.team.mem0_routes import CLIENT_HEADER, mem0_routes, unsupported
from backstory.server.team.oauth import offer_oauth
from backstory.server.team.openapi import description
from backstory.server.team.rights import require_operator
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry
from backstory.server.team.transfers import transfer_routes
from backstory.server.team.web_routes import team_web_routes
from backstory.store.database import CHANGES, counter


def build_app(team: Team, telemetry: Telemetry) -> ASGIApp:
    mcp = McpRoutes(team, telemetry)

    def try_database() -> None:
        with team.home.read() as connection:
            counter(connection, CHANGES)

    async def health(request: Request) -> Response:
        await in_time(try_database)
        return json_response({"status": "ok"})

    async def openapi(request: Request) -> Response:
        return json_response(await run_in_threadpool(description))

    def metrics(request: Request) -> Response:
        require_operator(request.state.grant)
        return telemetry.metrics()

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with mcp.running():
            yield

    sign_in_routes, challenge = offer_oauth(team)
    # The gate asks these for no caller. The web app asks for one itself.
    open_routes: Sequence[BaseRoute] = [Route("/health", health), *sign_in_routes, *team_web_routes(team)]
    routes = [
        *open_routes,
        *api_routes(team),
        *transfer_routes(team),
        *mem0_routes(team),
        *mcp.routes,
        Route("/openapi.json", openapi),
        Route("/metrics", metrics),
    ]
    router = Router(routes, redirect_slashes=False, default=_no_route, lifespan=lifespan)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = router  # with one, a route raises its 405 and does not answer in plain text
        await router(scope, receive, send)

    return Gate(ExceptionMiddleware(app, {HTTPException: _as_json}), team, telemetry, open_routes, challenge)


async def _no_route(scope: Scope, receive: Receive, send: Send) -> None:
    if CLIENT_HEADER in Request(scope).headers:
        return await unsupported()(scope, receive, send)
    raise NotFoundError("There is no operation or route by that name. /openapi.json lists them.")


async def _as_json(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return Refusal(
        error.status_code, InputError(f"{error.detail}. See /openapi.json."), error.headers
    ).response()
