"""The page on which a person gives their key and lets a client in."""

import re
import secrets
from importlib.resources import files

from jinja2 import Environment
from mcp.server.auth.errors import stringify_pydantic_error
from mcp.server.auth.handlers.authorize import AuthorizationRequest
from mcp.server.auth.provider import AuthorizationParams, construct_redirect_uri
from mcp.server.auth.routes import AUTHORIZATION_PATH
from mcp.shared.auth import InvalidRedirectUriError
from pydantic import ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from backstory.model.errors import AccessError, BackstoryError, InputError
from backstory.server.team.faults import told
from backstory.server.team.oauth.clients import Client, is_local
from backstory.server.team.oauth.discovery import FOREIGN_RESOURCE, is_own_resource, own_url
from backstory.server.team.oauth.endpoints import form_of
from backstory.server.team.oauth.issuer import Issuer
from backstory.server.team.team import Team

_S256 = re.compile(r"[A-Za-z0-9_-]{43}")
# No form-action: browsers hold the redirect after a form to it, and each that the client adds.
_POLICY = "default-src 'none'; img-src data:; base-uri 'none'; frame-ancestors 'none'"
_PAGE = Environment(autoescape=True).from_string((files(__package__) / "consent.html").read_text("utf-8"))


def consent_route(team: Team, issuer: Issuer) -> Route:
    async def authorize(request: Request) -> Response:
        url = own_url(team.settings.server, request)
        try:
            client, params = await _asked(issuer, request, url)
            # The gate has refused any Origin but the server's own. A browser always sends one with a form.
            if request.method == "POST" and "origin" not in request.headers:
                raise AccessError("The form was not sent from this server's page.")
        except BackstoryError as error:
            # Anybody can register any address, so only a person's click leads there.
            return _page(
                400 if isinstance(error, InputError) else told(error).status, url, problem=told(error)
            )
        shown = {"client": client, "redirect": params.redirect_uri, "is_local": is_local(params.redirect_uri)}
        if request.method != "POST":
            return _page(200, url, **shown)

        form = await form_of(request)
        outcome, read_only = {"error": "access_denied"}, "read_only" in form
        if form.get("answer") == "allow":
            try:
                # Only a key, since a token could otherwise renew itself past its revocation.
                if not (grant := await run_in_threadpool(team.grant_of_key, form.get("key", "").strip())):
                    raise AccessError("The server does not know this key.")
                outcome = {"code": await issuer.consent(client, params, grant, read_only)}
            except BackstoryError as error:
                return _page(told(error).status, url, problem=told(error), read_only=read_only, **shown)
        back = construct_redirect_uri(str(params.redirect_uri), **outcome, state=params.state, iss=url)
        return RedirectResponse(back, 303)

    return Route(AUTHORIZATION_PATH, authorize, methods=["GET", "POST"])


async def _asked(issuer: Issuer, request: Request, url: str) -> tuple[Client, AuthorizationParams]:
    """The form is posted to the page's own address, so this is checked both times."""
    try:
        asked = AuthorizationRequest.model_validate(dict(request.query_params))
    except ValidationError as error:
        raise InputError(f"The client's request is not valid. {stringify_pydantic_error(error)}.") from None
    if not (client := await issuer.get_client(asked.client_id)):
        raise InputError(
            "The server does not know this client. Clear its sign-in, so that it registers again."
        )
    try:
        redirect = client.validate_redirect_uri(asked.redirect_uri)
    except InvalidRedirectUriError:
        raise InputError(
            "The client did not name an address that it has registered (`redirect_uri`)."
        ) from None
    if not _S256.fullmatch(asked.code_challenge):
        raise InputError("The client's `code_challenge` is no SHA-256 hash in base64url.")
    if not is_own_resource(asked.resource, url):
        raise InputError(FOREIGN_RESOURCE.format(url))
    return client, AuthorizationParams(
        state=asked.state,
        scopes=None,
        code_challenge=asked.code_challenge,
        redirect_uri=redirect,
        redirect_uri_provided_explicitly=asked.redirect_uri is not None,
    )


def _page(status: int, url: str, **shown: object) -> Response:
    nonce = secrets.token_hex(16)
    policy = f"{_POLICY}; style-src 'nonce-{nonce}'"
    # With no-referrer a browser would send the form's Origin as null.
    headers = {"Content-Security-Policy": policy, "X-Frame-Options": "DENY", "Referrer-Policy": "same-origin"}
    return HTMLResponse(_PAGE.render(shown, nonce=nonce, server=url.partition("//")[2]), status, headers)
