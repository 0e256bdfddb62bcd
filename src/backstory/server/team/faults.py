"""Errors as a stranger may see them."""

import json
import logging
from collections.abc import Mapping

from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.responses import Response

from backstory.failures import unexpected
from backstory.model.errors import BackstoryError, InputError, ModelError, StoreError
from backstory.transport.over_socket import STATUSES

log = logging.getLogger("backstory.serve")

_LOST = "The server cannot use its database just now. What was saved before is untouched. Try again shortly."
_NO_MODEL = "The server cannot run one of its models just now. Try again shortly."
_BROKEN = "The server failed, by a fault of its own. Its log says where: please report it."


class Refusal(BackstoryError):
    """An error whose words are fit to be sent, with its status."""

    def __init__(self, status: int, error: BackstoryError, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(str(error))
        self.status, self.headers = status, headers
        self.kind = next(kind for kind in STATUSES if isinstance(error, kind)).__name__

    def response(self) -> Response:
        fault = json.dumps({"error": self.kind, "message": str(self)})
        return Response(fault, self.status, self.headers, "application/json")


def told(error: Exception) -> Refusal:
    """A store's and a model's errors name paths and hosts, and an unforeseen one may quote anything."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, StoreError | PoolTimeout):
        cause = getattr(error.__cause__, "orig", error)
        log.error("store failed", extra={"fields": {"cause": type(cause).__name__}})
        return Refusal(503, StoreError(_LOST), {"Retry-After": "1"})
    if isinstance(error, ModelError):
        log.error("model failed")
        return Refusal(502, ModelError(_NO_MODEL))
    if isinstance(error, InputError):
        return Refusal(422, error)
    if isinstance(error, BackstoryError):
        return Refusal(next(status for kind, status in STATUSES.items() if isinstance(error, kind)), error)
    log.error("fault", extra={"fields": {"cause": unexpected(error)}})
    return Refusal(500, BackstoryError(_BROKEN))
