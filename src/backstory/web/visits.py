"""One request as a page sees it: who asks, what they sent, and the ways to answer."""

import hmac
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import cached_property
from typing import Any, TypeVar
from urllib.parse import quote, unquote
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from backstory.model.errors import BackstoryError, InputError
from backstory.transport.over_socket import STATUSES
from backstory.web.leave import Leave
from backstory.web.routes import ROOT, url
from backstory.web.templating import TEMPLATES
from backstory.web.visitors import Visitor

T = TypeVar("T")

_SAID = "backstory_said"
_LONGEST_SAID = 400
_LARGEST_NUMBER = 10**9
# Hidden fields, buttons, choices, and the key that signs in. Any other field of a refused form is shown.
_NOT_TYPED = {
    *("token", "key", "next", "version", "supersedes", "id", "turn", "by", "change", "agreed"),
    *("state", "take_over", "worked", "member", "other", "store", "access", "kind", "project"),
}


def status_of(error: BackstoryError) -> int:
    """A server's refusals bring their own."""
    return getattr(error, "status", next(code for kind, code in STATUSES.items() if isinstance(error, kind)))


class Fields:
    """A query or a form. A field that is missing reads as empty."""

    def __init__(self, encoded: str, zone: tzinfo | None) -> None:
        self._values, self._zone = QueryParams(encoded), zone

    def __contains__(self, name: str) -> bool:
        return name in self._values

    def __getitem__(self, name: str) -> str:
        """As it was typed. Browsers send every line end as CRLF."""
        return self._values.get(name, "").replace("\r\n", "\n")

    def text(self, name: str) -> str | None:
        return self[name].strip() or None

    def each(self, name: str) -> list[str]:
        return self._values.getlist(name)

    def number(self, name: str) -> int | None:
        if (given := self.text(name)) is None:
            return None
        with suppress(ValueError):
            if 0 <= (number := int(given)) <= _LARGEST_NUMBER:
                return number
        raise InputError(f"`{name}` must be a whole number from 0 to {_LARGEST_NUMBER:,}.")

    def day(self, name: str, *, end: bool = False) -> datetime | None:
        """The first moment, or the last, of a date field's day in the visitor's zone."""
        if (given := self.text(name)) is None:
            return None
        try:
            moment = datetime.combine(date.fromisoformat(given), time.max if end else time.min, self._zone)
            return moment.astimezone(UTC)
        except (ValueError, OverflowError, OSError):
            raise InputError(f"`{name}` is not a date. Write it like 2024-02-01.") from None

    def typed(self) -> dict[str, str]:
        """What a person wrote into a form, by field."""
        return {name: self[name] for name in self._values if name not in _NOT_TYPED and self.text(name)}

    def but(self, **changed: object) -> dict[str, object]:
        return {name: self.each(name) for name in self._values if self[name]} | changed


class Visit:
    def __init__(self, request: Request, body: str = "") -> None:
        self.request, self.path = request, request.path_params
        self.query, self.form = Fields(request.url.query, self.zone), Fields(body, self.zone)
        self.now = datetime.now(UTC)
        self.signed_in: Visitor | None = None
        self.token = ""

    def sign_in(self, visitor: Visitor, held: str) -> None:
        self.signed_in = visitor
        # Bound to the store too, so that a form in an old tab does not write to the one chosen since.
        self.token = hmac.new(held.encode(), f"form {visitor.store}".encode(), "sha256").hexdigest()

    @property
    def visitor(self) -> Visitor:
        assert self.signed_in
        return self.signed_in

    @cached_property
    def may(self) -> Leave:
        return Leave(self.visitor)

    @cached_property
    def zone(self) -> tzinfo | None:
        """The browser's, once its script has said. None is this machine's."""
        try:
            return ZoneInfo(unquote(self.request.cookies["backstory_zone"]))
        except (KeyError, ZoneInfoNotFoundError, ValueError, OSError):
            return None

    @property
    def utc_offset_minutes(self) -> int:
        return (self.now.astimezone(self.zone).utcoffset() or timedelta()) // timedelta(minutes=1)

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        return self.visitor.transport.call(operation, returns, **arguments)

    def here(self, **changed: object) -> str:
        """This page's address, with some of its query changed. None drops a field."""
        return url(quote(self.request.url.path.removeprefix(ROOT)), **self.query.but(**changed))

    @property
    def offset(self) -> int:
        """How many of a list's items come before this page."""
        return self.query.number("offset") or 0

    def page_before(self, size: int) -> str | None:
        return self.here(offset=max(0, self.offset - size) or None) if self.offset else None

    def render(self, template: str, /, *, status: int = 200, **values: Any) -> Response:
        said = unquote(self.request.cookies.get(_SAID, ""))
        may = self.signed_in and self.may
        html = TEMPLATES.get_template(template).render(values, visit=self, said=said, may=may)
        response = HTMLResponse(html.encode(errors="replace"), status)
        if said:
            response.delete_cookie(_SAID, path=ROOT)
        return response

    def render_form(self, template: str, error: BackstoryError | None, /, **values: Any) -> Response:
        """A page with a form: new, or come back with why it was refused."""
        status = status_of(error) if error else 200
        return self.render(template, status=status, error=error and str(error), **values)

    def redirect(self, address: str, *, said: str = "") -> Response:
        """Go to a page of this app, which shows `said` once. Any other address leads home."""
        response = RedirectResponse(address if address.startswith(f"{ROOT}/") else url("/"), 303)
        if said:
            self.keep(response, _SAID, quote(said[:_LONGEST_SAID], safe=""), seconds=30)
        return response

    def keep(self, response: Response, name: str, value: str, seconds: int | None = None) -> None:
        # Behind a proxy, only the browser's Origin or the proxy's header tells of TLS.
        headers = self.request.headers
        schemes = (self.request.url.scheme, headers.get("origin", ""), headers.get("x-forwarded-proto", ""))
        secure = any(one.startswith("https") for one in schemes)
        response.set_cookie(name, value, seconds, path=ROOT, secure=secure, httponly=True, samesite="lax")
