"""The limits on what a request may be, and on how often it may come."""

import json
import math
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request

from backstory.model.errors import InputError, StoreError
from backstory.model.validation import storable
from backstory.server.team.faults import Refusal
from backstory.settings.serving import Serving

NESTING = 32
MOST_HITS = 1000
_TOO_DEEP = f"The body is nested past the limit of {NESTING} levels. Nothing was done."
_NO_OBJECT = "The body must be a JSON object of the operation's arguments, in UTF-8. Nothing was done."
_MINUTE = 60
# As an operation reads it, which takes "5000" too.
_as_number = TypeAdapter(int).validate_python


async def pieces(request: Request, megabytes: int, setting: str) -> AsyncIterator[bytes]:
    """One that says how long it is is refused unread."""
    size = int(request.headers.get("content-length", 0))
    if size <= megabytes << 20:
        size = 0
        async for piece in request.stream():
            if (size := size + len(piece)) > megabytes << 20:
                break
            yield piece
    if size > megabytes << 20:
        raise too_large(megabytes, setting)


def too_large(megabytes: int, setting: str) -> Refusal:
    why = f"The body is over the limit of {megabytes:,} MB (server.{setting}). Nothing was done."
    return Refusal(413, InputError(f"{why} Send it in parts."))


async def body_of(request: Request, settings: Serving) -> bytes:
    return b"".join([piece async for piece in pieces(request, settings.body_megabytes, "body_megabytes")])


def arguments_in(body: bytes) -> dict[str, Any]:
    arguments = parsed(body or b"{}")
    if not isinstance(arguments, dict):
        raise InputError(_NO_OBJECT)
    return arguments


def parsed(body: bytes) -> Any:
    """Return JSON whose strings any database takes, or None if the body is no JSON."""
    try:
        return _storable(json.loads(body.decode("utf-8-sig"), parse_constant=int), NESTING)
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    except ValueError:
        return None


def _storable(value: Any, levels: int) -> Any:
    if not isinstance(value, dict | list):
        return storable(value)
    if not levels:
        raise RecursionError
    if isinstance(value, list):
        return [_storable(part, levels - 1) for part in value]
    return {storable(name): _storable(part, levels - 1) for name, part in value.items()}


def bounded(operation: str, arguments: Mapping[str, Any], settings: Serving) -> dict[str, Any]:
    for name, value in arguments.items():
        # A vault names each of its files, and cannot do so in parts.
        if isinstance(value, list | dict) and len(value) > settings.batch and operation != "vault_state":
            raise InputError(
                f"`{name[:40]}` has {len(value):,} items, over the limit of {settings.batch:,} in a batch "
                "(server.batch). Nothing was done. Send them in parts."
            )
    if operation in ("search", "context_for"):
        with suppress(ValidationError):  # the operation says what is wrong with it
            if _as_number(arguments.get("limit", 0)) > MOST_HITS:
                return {**arguments, "limit": MOST_HITS}
    return dict(arguments)


class Rates:
    """A token bucket for each key, a minute deep. For use on the event loop only."""

    def __init__(
        self,
        per_minute: int,
        clock: Callable[[], float] = time.monotonic,
        over: str = "This key is over the rate limit of {:,} requests a minute (server.requests_per_minute).",
    ) -> None:
        self._per_minute, self._clock, self._over = per_minute, clock, over.format(per_minute)
        self._full_at: dict[str, float] = {}

    def take(self, key: str) -> None:
        if not self._per_minute:
            return
        now = self._clock()
        full_at = max(self._full_at.get(key, now), now) + _MINUTE / self._per_minute
        if (early := round(full_at - now - _MINUTE, 6)) > 0:
            why = f"{self._over} Nothing was done. Try again in {math.ceil(early)} s."
            raise Refusal(429, StoreError(why), {"Retry-After": str(math.ceil(early))})
        self._full_at[key] = full_at
