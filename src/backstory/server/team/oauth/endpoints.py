"""The SDK's handlers for registration, tokens and revocation, behind this server's limits."""

from urllib.parse import urlencode

from mcp.server.auth.handlers.register import RegistrationHandler
from mcp.server.auth.handlers.revoke import RevocationHandler
from mcp.server.auth.handlers.token import TokenErrorResponse, TokenHandler
from mcp.server.auth.middleware.client_auth import ClientAuthenticator
from mcp.server.auth.routes import REGISTRATION_PATH, REVOCATION_PATH, TOKEN_PATH
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Message

from backstory.model.errors import InputError
from backstory.server.team.faults import Refusal
from backstory.server.team.oauth.discovery import FOREIGN_RESOURCE, is_own_resource, own_url
from backstory.server.team.oauth.issuer import Issuer
from backstory.settings.serving import Serving

KILOBYTES = 16
_FORM = (b"content-type", b"application/x-www-form-urlencoded")


def client_routes(issuer: Issuer, settings: Serving) -> list[Route]:
    clients = ClientAuthenticator(issuer)
    registering = RegistrationHandler(issuer, ClientRegistrationOptions(enabled=True))
    issuing, revoking = TokenHandler(issuer, clients), RevocationHandler(issuer, clients)

    async def register(request: Request) -> Response:
        return await registering.handle(_with_body(request, await _small_body(request)))

    async def token(request: Request) -> Response:
        form, url = await form_of(request), own_url(settings, request)
        if is_own_resource(form.get("resource"), url):
            response: Response = await issuing.handle(_with_form(request, form))
            return response
        why = FOREIGN_RESOURCE.format(url)
        return issuing.response(TokenErrorResponse(error="invalid_target", error_description=why))  # type: ignore[no-any-return]

    async def revoke(request: Request) -> Response:
        return await revoking.handle(_with_form(request, await form_of(request)))

    endpoints = {REGISTRATION_PATH: register, TOKEN_PATH: token, REVOCATION_PATH: revoke}
    return [Route(path, endpoint, methods=["POST"]) for path, endpoint in endpoints.items()]


async def form_of(request: Request) -> QueryParams:
    """Whatever type it claims to be, so that a stranger's upload is never taken as a file."""
    return QueryParams(await _small_body(request))


async def _small_body(request: Request) -> bytes:
    body = b""
    async for piece in request.stream():
        if len(body := body + piece) > KILOBYTES << 10:
            raise Refusal(413, InputError(f"The body is over sign-in's limit of {KILOBYTES} KB."))
    return body


def _with_form(request: Request, form: QueryParams) -> Request:
    # There are no scopes, and the SDK would refuse a refresh that repeats those which the client asked for.
    return _with_body(request, urlencode({name: form[name] for name in form if name != "scope"}).encode())


def _with_body(request: Request, body: bytes) -> Request:
    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return Request({**request.scope, "headers": [_FORM, *request.scope["headers"]]}, receive)
