"""Operations as `POST /v1/{operation}`, with JSON both ways."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from functools import cache
from typing import Any, TypeVar, cast
from urllib.parse import quote, urlencode

from backstory.model.errors import (
    AccessError,
    BackstoryError,
    ConflictError,
    InputError,
    ModelError,
    NotFoundError,
    StoreError,
)
from backstory.model.scopes import Caller

T = TypeVar("T")

BODY_BYTES = 64 * 2**20
TOO_LARGE = f"A request is over the limit of {BODY_BYTES // 2**20} MB. Nothing was done. Send it in parts."
STATUSES: dict[type[BackstoryError], int] = {
    InputError: 400,
    AccessError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    ModelError: 502,
    StoreError: 503,
    BackstoryError: 500,
}
_ERRORS = {error.__name__: error for error in STATUSES}


class OverSocket:
    def __init__(self, post: Callable[[str, bytes], tuple[int, bytes]], caller: Caller) -> None:
        """`post` sends a body to a path, and returns the reply's status and body."""
        self._post = post
        told = {"agent": caller.agent, "folder": caller.folder, "store": caller.store}
        self._query = "?" + urlencode(
            {name: value for name, value in told.items() if value}, errors="replace"
        )

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        body = encoded(operation, arguments)
        if len(body) > BODY_BYTES:
            raise InputError(TOO_LARGE)
        status, reply = self._post(f"/v1/{quote(operation, safe='')}{self._query}", body)
        if status != 200:
            raise error_in(reply)
        return decoded(reply, returns)

    def close(self) -> None:
        """Each call has a connection of its own."""


def encoded(operation: str, arguments: Any) -> bytes:
    # Of the JSON writers at hand, only this one carries the lone surrogates that transcripts hold.
    try:
        return json.dumps(arguments, default=_plain).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"`{operation}` was given a wrong argument, and did nothing. {error}.") from None


def decoded(reply: bytes, returns: type[T]) -> T:
    return cast(T, _decoder(cast(Any, returns))(reply))


def error_in(reply: bytes) -> BackstoryError:
    fault = json.loads(reply)
    return _ERRORS.get(fault["error"], BackstoryError)(fault["message"])


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}")


@cache
def _decoder(returns: Any) -> Callable[[bytes], Any]:
    from pydantic import TypeAdapter  # `backstory stop` and `status` of the resident decode nothing

    return TypeAdapter(returns).validate_json
