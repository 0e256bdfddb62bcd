"""How a client that was refused learns where to sign in."""

from urllib.parse import urlsplit

from mcp.server.auth.json_response import PydanticJSONResponse
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import ClientRegistrationOptions, RevocationOptions
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from backstory.settings.serving import Serving
from backstory.transport.over_http import is_loopback

BEARER = 'Bearer realm="backstory"'
FOREIGN_RESOURCE = "The client asks for a token to another server (`resource`). This one is {}."
_RESOURCES = ("", "/mcp", "/sse")
_METADATA = "/.well-known/oauth-protected-resource"


def own_url(settings: Serving, request: Request) -> str:
    """The gate has checked the Host. Beyond loopback OAuth needs TLS, so a proxy is taken for granted."""
    host = request.headers["host"]
    scheme = "http" if is_loopback(urlsplit(f"//{host}").hostname or "") else "https"
    return str(AnyHttpUrl(settings.url or f"{scheme}://{host}")).rstrip("/")


def is_own_resource(resource: str | None, url: str) -> bool:
    """Older clients name none."""
    try:
        named = str(AnyHttpUrl(resource or url)).partition("?")[0].rstrip("/")
    except ValueError:
        return False
    return named in (url + path for path in _RESOURCES)


def challenge(settings: Serving, request: Request) -> str:
    path = request.scope["path"] if request.scope["path"] in _RESOURCES else ""
    return f'{BEARER}, resource_metadata="{own_url(settings, request)}{_METADATA}{path}"'


def resource_routes(settings: Serving) -> list[Route]:
    async def metadata(request: Request) -> Response:
        url = own_url(settings, request)
        return JSONResponse(
            {
                "resource": url + request.scope["path"].removeprefix(_METADATA),
                "resource_name": "Backstory",
                "authorization_servers": [settings.provider.issuer if settings.provider else url],
                "bearer_methods_supported": ["header"],
            }
            | (
                {"scopes_supported": scopes}
                if (scopes := settings.provider and settings.provider.scopes)
                else {}
            )
        )

    return [Route(_METADATA + path, metadata) for path in _RESOURCES]


def issuer_route(settings: Serving) -> Route:
    async def metadata(request: Request) -> Response:
        url = own_url(settings, request)
        built = build_metadata(
            AnyHttpUrl(url), None, ClientRegistrationOptions(enabled=True), RevocationOptions(enabled=True)
        )
        ours = {
            "issuer": url,  # with no slash added: clients compare it letter by letter
            "token_endpoint_auth_methods_supported": ["none"],
            "revocation_endpoint_auth_methods_supported": ["none"],
            "authorization_response_iss_parameter_supported": True,
        }
        return PydanticJSONResponse(built.model_validate(built.model_dump() | ours))

    return Route("/.well-known/oauth-authorization-server", metadata)
