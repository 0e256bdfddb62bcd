"""The routes that Mem0's client calls. See docs/mem0.md."""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, get_type_hints

from anyio import CapacityLimiter
from anyio.to_thread import run_sync
from pydantic import ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory.model.errors import BackstoryError, InputError
from backstory.model.validation import complaint, storable
from backstory.operations.mem0.shapes import Sent
from backstory.server.team import limits
from backstory.server.team.api import calls_of, json_response
from backstory.server.team.faults import told
from backstory.server.team.mem0_api import Mem0
from backstory.server.team.team import Team

# An add may wait minutes for a language model, and must not take the threads of the other routes.
ADDS_AT_ONCE = 16
CLIENT_HEADER = "Mem0-User-ID"
_OF_THE_SEAT = ("store", "agent", "policy")


@dataclass(frozen=True, slots=True)
class Endpoint:
    method: str
    path: str
    answer: Callable[[Mem0, Any], object]
    has_body: bool = False

    @property
    def takes(self) -> type[Sent]:
        shape: type[Sent] = next(iter(get_type_hints(self.answer).values()))
        return shape

    @property
    def in_path(self) -> list[str]:
        return re.findall(r"{(\w+)", self.path)


ENDPOINTS = (
    Endpoint("GET", "/v1/ping/", Mem0.ping),
    Endpoint("POST", "/v3/memories/add/", Mem0.add, has_body=True),
    Endpoint("POST", "/v3/memories/search/", Mem0.search, has_body=True),
    Endpoint("POST", "/v3/memories/", Mem0.get_all, has_body=True),
    Endpoint("GET", "/v1/memories/{memory_id}/", Mem0.get),
    Endpoint("PUT", "/v1/memories/{memory_id}/", Mem0.update, has_body=True),
    Endpoint("GET", "/v1/memories/{memory_id}/history/", Mem0.history),
    Endpoint("DELETE", "/v1/memories/{memory_id}/", Mem0.delete),
    Endpoint("DELETE", "/v1/memories/", Mem0.delete_all),
    Endpoint("PUT", "/v1/batch/", Mem0.batch_update, has_body=True),
    Endpoint("DELETE", "/v1/batch/", Mem0.batch_delete, has_body=True),
    Endpoint("GET", "/v1/entities/", Mem0.users),
    Endpoint("DELETE", "/v2/entities/{type}/{name:path}/", Mem0.delete_users),
)


def mem0_routes(team: Team) -> list[Route]:
    adding = CapacityLimiter(ADDS_AT_ONCE)

    def route(one: Endpoint) -> Route:
        shape = one.takes

        def respond(request: Request, body: bytes) -> Response:
            return json_response(one.answer(Mem0(team, request), _checked(shape, _given(request, body))))

        async def endpoint(request: Request) -> Response:
            try:
                calls_of(team, request)  # a store or a role that the key lacks is refused unread
                body = await limits.body_of(request, team.settings.server)
                return await run_sync(
                    respond, request, body, limiter=adding if one.answer is Mem0.add else None
                )
            except BackstoryError as error:
                return _refused(error)

        return Route(one.path, endpoint, methods=[one.method])

    return list(map(route, ENDPOINTS))


def unsupported() -> Response:
    """For Mem0's client, on any route that is not here."""
    offered = ", ".join(one.answer.__name__ for one in ENDPOINTS[1:])
    return _refused(
        InputError(f"Backstory does not support this part of Mem0's API. It supports: {offered}.")
    )


def _refused(error: BackstoryError) -> Response:
    refusal = told(error)
    # The client shows `detail`.
    fault = {"error": refusal.kind, "message": str(refusal), "detail": str(refusal)}
    return Response(json.dumps(fault), refusal.status, refusal.headers, "application/json")


def _given(request: Request, body: bytes) -> dict[str, Any]:
    given = limits.arguments_in(body)
    asked = [(name, value) for name, value in request.query_params.multi_items() if name not in _OF_THE_SEAT]
    for name, value in (*asked, *request.path_params.items()):
        if (name := storable(name)) in given:
            raise InputError(f"`{name[:40]}` is given twice. Nothing was done.")
        given[name] = _object_in(name, value) if name in ("filters", "metadata") else storable(value)
    return given


def _object_in(name: str, text: str) -> Any:
    """In a query the client writes an object as Python prints it."""
    try:
        return limits.parsed(text.encode()) or limits.arguments_in(
            json.dumps(ast.literal_eval(text)).encode()
        )
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        raise InputError(f"`{name}` must be a JSON object. Nothing was done.") from None


def _checked(shape: type[Sent], given: dict[str, Any]) -> Sent:
    try:
        return shape.model_validate(given)
    except ValidationError as error:
        unknown = [fault["loc"] for fault in error.errors() if fault["type"] == "extra_forbidden"]
        switches = [fault for fault in error.errors() if fault["type"] == "literal_error"]
        if unknown:
            why = f"Backstory does not support `{'.'.join(map(str, unknown[0]))[:80]}` here"
        elif switches and isinstance(switches[0]["input"], bool):
            why = f"Backstory does not support `{switches[0]['loc'][-1]}={switches[0]['input']}`"
        else:
            why = complaint(error).replace("Value error, ", "")
        raise InputError(f"{why}. Nothing was done.") from None
