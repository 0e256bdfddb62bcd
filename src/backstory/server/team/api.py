"""`POST /v1/{operation}` for each operation that is offered."""

from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory.server.team import limits
from backstory.server.team.calls import Calls
from backstory.server.team.offers import OFFERS
from backstory.server.team.rights import seat_for
from backstory.server.team.team import Team
from backstory.transport.over_http import RETRY_HEADER


def calls_of(team: Team, request: Request) -> Calls:
    """The transport by which any route behind the gate reaches the operations."""
    seat = seat_for(request.state.grant, request.query_params)
    return Calls(team, seat, request.headers.get(RETRY_HEADER))


def json_response(result: object) -> Response:
    return Response(to_json(result), media_type="application/json")


def api_routes(team: Team) -> list[Route]:
    def route(operation: str) -> Route:
        def respond(calls: Calls, body: bytes) -> Response:
            return json_response(calls.call(operation, object, **limits.arguments_in(body)))

        async def endpoint(request: Request) -> Response:
            calls = calls_of(team, request)
            return await run_in_threadpool(
                respond, calls, await limits.body_of(request, team.settings.server)
            )

        return Route(f"/v1/{operation}", endpoint, methods=["POST"])

    async def whoami(request: Request) -> Response:
        return json_response(request.state.grant)

    return [*map(route, OFFERS), Route("/v1/whoami", whoami)]
