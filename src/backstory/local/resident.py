"""Find, start and stop the resident."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from backstory.local.address import Address
from backstory.local.spawn import spawn_resident
from backstory.model.errors import ConflictError, NotFoundError, StoreError
from backstory.model.scopes import Caller
from backstory.transport import Transport
from backstory.transport.over_socket import OverSocket

if TYPE_CHECKING:
    from backstory.settings import ModelUse

T = TypeVar("T")

ANSWER_SECONDS = 5
START_SECONDS = 20
CALL_SECONDS = 300
# Done twice, these count twice or go on to the next dream. Any other write changes nothing the second time.
_NOT_REPEATABLE = ("outcome", "apply_dream", "discard_dream", "undo_dream")
_IN_DOUBT = "The resident ended in mid-call, so this may have been done already."


@dataclass(frozen=True, slots=True)
class ResidentInfo:
    pid: int
    version: str
    started: datetime


def connect(caller: Caller, *, start: bool = False, models: "ModelUse" = "fetch") -> Transport:
    """Return the resident, started first if `start`. Failing that, open the store here with `models`."""
    if start_resident() if start else resident_info():
        return _ThroughResident(caller, models)
    return _in_process(caller, models)


def resident_info(seconds: float = ANSWER_SECONDS) -> ResidentInfo | None:
    try:
        _, reply = Address().post("/info", b"", seconds)
    except OSError:
        return None
    fields = json.loads(reply)
    return ResidentInfo(fields["pid"], fields["version"], datetime.fromisoformat(fields["started"]))


def start_resident() -> ResidentInfo | None:
    """Return once it answers. None if it cannot start, with the reason among the recent failures."""
    if info := resident_info():
        return info
    deadline = time.monotonic() + START_SECONDS
    try:
        process = spawn_resident()
    except OSError:
        return None
    while (left := deadline - time.monotonic()) > 0:
        ended = not process.is_alive()  # it also ends when another one won the lock
        if (info := resident_info(ANSWER_SECONDS if ended else left)) or ended:
            return info
        process.join(0.02)
    return None


def stop_resident() -> bool:
    """Return whether one was running. It is gone when this returns."""
    address = Address()
    if _is_gone(address, 0):
        return False
    deadline = time.monotonic() + 2 * ANSWER_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError):  # it may be still starting, or already leaving
            address.post("/stop", b"", ANSWER_SECONDS)
        if _is_gone(address, 0.2):
            return True
    # The lock has been held all this time, and its holder wrote the card.
    with suppress(OSError):
        os.kill(address.read_card()[0], getattr(signal, "SIGKILL", signal.SIGTERM))  # Windows has none
    if not _is_gone(address, ANSWER_SECONDS):
        raise StoreError(f"The resident does not stop. End the process that holds {address.lock}.")
    return True


def _is_gone(address: Address, seconds: float) -> bool:
    """The system frees the lock as the resident's process ends."""
    if not os.access(address.lock, os.F_OK):
        return True
    from filelock import FileLock, Timeout  # it imports asyncio, which other commands do without

    try:
        with FileLock(address.lock, timeout=seconds, mode=0o600, poll_interval=0.01):
            return True
    except Timeout:
        return False


def _in_process(caller: Caller, models: "ModelUse") -> Transport:
    from backstory.routing.router import Router  # NumPy and SQLAlchemy take half a second

    return Router.open(Path(Address().data), caller, models=models)


class _ThroughResident:
    """Carries on in this process if the resident leaves, even in mid-call."""

    def __init__(self, caller: Caller, models: "ModelUse") -> None:
        self._address, self._caller, self._models = Address(), caller, models
        self._resident = OverSocket(lambda path, body: self._address.post(path, body, CALL_SECONDS), caller)
        self._here: Transport | None = None
        self._opening = threading.Lock()

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        is_in_doubt = False
        if self._here is None:
            try:
                return self._resident.call(operation, returns, **arguments)
            except TimeoutError:
                raise StoreError(
                    f"The resident did not answer in {CALL_SECONDS} seconds. Run `backstory stop`."
                ) from None
            except ConnectionError as error:
                is_in_doubt = isinstance(error, ConnectionResetError)
            with self._opening:
                self._here = self._here or _in_process(self._caller, self._models)
            if is_in_doubt and operation in _NOT_REPEATABLE:
                raise StoreError(f"{_IN_DOUBT} Look before you try again.")
        try:
            return self._here.call(operation, returns, **arguments)
        except (ConflictError, NotFoundError) as error:
            if is_in_doubt:  # it may have tripped over its own first attempt
                raise type(error)(f"{_IN_DOUBT} A second attempt says: {error}") from error
            raise

    def close(self) -> None:
        if self._here:
            self._here.close()
