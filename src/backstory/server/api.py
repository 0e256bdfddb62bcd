"""`POST /v1/{operation}` for every operation: its arguments as a JSON object, its result as JSON."""

import json
from collections.abc import Callable

from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from backstory.failures import log_error, unexpected
from backstory.model.errors import BackstoryError, InputError
from backstory.transport import Transport
from backstory.transport.over_socket import BODY_BYTES, STATUSES, TOO_LARGE


def operation_routes(transport_of: Callable[[Request], Transport]) -> list[Route]:
    """`transport_of` says whose request it is. Some operations open files, so these are for no network."""

    def respond(request: Request, body: bytes) -> Response:
        name = request.path_params["operation"]
        try:
            result = transport_of(request).call(name, object, **_arguments(body))
            return Response(to_json(result), media_type="application/json")
        except BackstoryError as error:
            return error_response(error)
        except Exception as error:
            log_error("resident", error)
            return error_response(BackstoryError(unexpected(error)))

    async def endpoint(request: Request) -> Response:
        body = await limited_body(request, BODY_BYTES)
        if body is None:
            return error_response(InputError(TOO_LARGE), 413)
        return await run_in_threadpool(respond, request, body)

    return [Route("/v1/{operation:path}", endpoint, methods=["POST"])]


async def limited_body(request: Request, limit: int) -> bytes | None:
    if int(request.headers.get("content-length", 0)) > limit:
        return None
    body = bytearray()
    async for piece in request.stream():
        body += piece
        if len(body) > limit:
            return None
    return bytes(body)


def error_response(error: BackstoryError, status: int | None = None) -> Response:
    kind = next(kind for kind in STATUSES if isinstance(error, kind))
    fault = json.dumps({"error": kind.__name__, "message": str(error)})
    return Response(fault, status or STATUSES[kind], media_type="application/json")


def _arguments(body: bytes) -> dict[str, object]:
    try:
        arguments = json.loads(body or b"{}")
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise InputError("The body must be a JSON object of the operation's arguments. Nothing was done.")
    return arguments
