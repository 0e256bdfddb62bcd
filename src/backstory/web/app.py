"""What every request to a page passes: Host and Origin, the sign-in, the form's token, the headers."""

import hmac
import importlib
import logging
import pkgutil
from collections.abc import Sequence
from functools import partial
from urllib.parse import quote, unquote

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from backstory.failures import unexpected
from backstory.model.errors import AccessError, BackstoryError, NotFoundError
from backstory.web import pages
from backstory.web.routes import HANDLERS, ROOT, Handler, url
from backstory.web.templating import ASSETS
from backstory.web.visitors import Door
from backstory.web.visits import Visit, status_of

log = logging.getLogger("backstory.web")

MAX_FORM = 4 * 2**20
_PASS_SECONDS = 30 * 24 * 3600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under "no-referrer", a browser would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}
_OLD_FORM = "This form is from another sign-in, store or site, so nothing was changed. Open it anew."


def web_routes(door: Door, hosts: Sequence[str] | None = None) -> list[Route]:
    """Without `hosts`, whoever serves these checks Host and Origin."""
    for module in pkgutil.iter_modules(pages.__path__):
        importlib.import_module(f"{pages.__name__}.{module.name}")

    def route(method: str, path: str, handler: Handler) -> Route:
        return Route(ROOT + path, partial(_respond, handler, hosts), methods=[method])

    signed_in: dict[tuple[str, str], Handler] = {**HANDLERS, ("POST", "/sign-out"): partial(_sign_out, door)}
    return [
        route("GET", "", lambda visit: visit.redirect(url("/"))),
        route("GET", "/static/{name}", _asset),
        route(*(("POST", "/sign-in") if door.takes_keys else ("GET", "/enter")), partial(_sign_in, door)),
        *(route(*where, partial(_guarded, door, handler)) for where, handler in signed_in.items()),
        *(route(method, "/{rest:path}", partial(_guarded, door, _no_page)) for method in ("GET", "POST")),
    ]


async def _respond(handler: Handler, hosts: Sequence[str] | None, request: Request) -> Response:
    host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
    # Other ports of this host are the same site to a cookie, and not to this.
    posted_from = request.headers.get("sec-fetch-site", "none") if request.method == "POST" else "none"
    if hosts is not None and host not in hosts:
        response: Response = PlainTextResponse(f"Backstory answers at {hosts[0]} only.", 421)
    elif posted_from not in ("same-origin", "none") or (hosts and origin not in (None, f"http://{host}")):
        response = PlainTextResponse("Backstory takes no requests from a page of another origin.", 403)
    elif (body := await _body(request)) is None:
        response = PlainTextResponse(f"A form may hold {MAX_FORM // 2**20} MB. Nothing was changed.", 413)
    else:
        response = await run_in_threadpool(_answer, handler, request, body)
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    return response


async def _body(request: Request) -> str | None:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM:
            return None
    return body.decode(errors="replace")


def _answer(handler: Handler, request: Request, body: str) -> Response:
    visit = Visit(request, body)
    try:
        return handler(visit)
    except BackstoryError as error:
        status = status_of(error)
        return visit.render("error.html", status=status, code=status, message=str(error))
    except Exception as error:
        log.error("fault", extra={"fields": {"cause": (cause := unexpected(error))}})
        is_own = visit.signed_in and not visit.signed_in.grant
        message = cause if is_own else "The server failed, by a fault of its own. Its log says where."
        return visit.render("error.html", status=500, code=500, message=message)


def _guarded(door: Door, handler: Handler, visit: Visit) -> Response:
    cookies, is_post = visit.request.cookies, visit.request.method == "POST"
    if not (held := unquote(cookies.get(door.cookie, ""))):
        return _sign_in_page(door, visit)
    asked = None if is_post else visit.query.text("in")
    try:
        visitor = door.visitor(held, asked or unquote(cookies.get(f"{door.cookie}_store", "")) or None)
    except AccessError as error:
        return _sign_in_page(door, visit, str(error))
    visit.sign_in(visitor, held)
    if is_post and not hmac.compare_digest(visit.form["token"].encode(), visit.token.encode()):
        raise AccessError(_OLD_FORM)
    if not asked:
        return handler(visit)
    if asked != visitor.store:
        raise NotFoundError(f"You have no store by that name. Choose from: {', '.join(visitor.stores)}.")
    response = visit.redirect(visit.here(**{"in": None}))
    visit.keep(response, f"{door.cookie}_store", quote(asked, safe=""), _PASS_SECONDS)
    return response


def _sign_in_page(door: Door, visit: Visit, message: str = "") -> Response:
    after = visit.form["next"] if visit.request.method == "POST" else visit.here(once=None)
    return visit.render("sign_in.html", status=401, takes_keys=door.takes_keys, message=message, after=after)


def _sign_in(door: Door, visit: Visit) -> Response:
    try:
        held = door.admit((visit.form["key"] if door.takes_keys else visit.query["once"]).strip())
    except AccessError as error:
        if door.takes_keys:
            return _sign_in_page(door, visit, str(error))
        # Who follows the link again in the same browser is still signed in.
        return _guarded(door, lambda visit: visit.redirect(url("/")), visit)
    response = visit.redirect(visit.form["next"])
    visit.keep(response, door.cookie, quote(held, safe=""), _PASS_SECONDS if door.takes_keys else None)
    return response


def _sign_out(door: Door, visit: Visit) -> Response:
    response = visit.redirect(url("/"))
    response.delete_cookie(door.cookie, path=ROOT)
    return response


def _asset(visit: Visit) -> Response:
    if (asset := ASSETS.get(visit.path["name"])) is None:
        return _no_page(visit)
    return Response(asset.content, 200, {"Cache-Control": "max-age=31536000, immutable"}, asset.media_type)


def _no_page(visit: Visit) -> Response:
    raise NotFoundError("There is no page at this address.")
