"""A store on a server, as this machine holds it: its key, its connection, and whether it is down."""

import json
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from backstory.model.access import Grant
from backstory.model.errors import AccessError, NotFoundError, StoreError
from backstory.model.scopes import Caller
from backstory.operations.context import OPERATIONS

if TYPE_CHECKING:  # an HTTP client takes a quarter of a second to import
    from backstory.transport.over_http import OverHttp

KEY_FILE = "key.json"
DOWN_SECONDS = 30
PROBE_SECONDS = 4.0
UNASKED_SECONDS = 30
# A call that had less time than this says nothing of the server by running out of it.
_FAIR_SECONDS = 0.7


def saved_key(folder: Path, url: str) -> str | None:
    """A key goes only to the server that it was given for, whatever the settings have come to say."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads((folder / KEY_FILE).read_bytes())
        return str(saved["key"]) if saved["url"] == url else None
    return None


class Remote:
    """Threads may share it."""

    def __init__(self, name: str, url: str, there: str | None, folder: Path) -> None:
        self.name, self.url, self._there, self._folder = name, url, there, folder
        # A file, since a hook that finds no resident is a new process each time.
        self._down = folder / "down"
        self._opened, self._answered, self._failed = time.time(), 0.0, 0.0
        self._clients: dict[str, OverHttp] = {}

    def call(self, caller: Caller, operation: str, arguments: Mapping[str, Any]) -> Any:
        """For someone who asked. It tries even a server that was down a moment ago."""
        return self._call(self._proved(caller, retries=2), operation, arguments)

    def call_unasked(self, caller: Caller, operation: str, arguments: Mapping[str, Any]) -> Any:
        """For what is made good later. A new process gives the server another chance."""
        self._require_up(since=self._opened)
        return self._call(self._proved(caller, retries=0).within(UNASKED_SECONDS, 0), operation, arguments)

    def call_until(self, end: float, caller: Caller, operation: str, arguments: Mapping[str, Any]) -> Any:
        """For a hook. The thread bounds what no timeout does: a name's lookup, and a reply that trickles."""
        self._require_up(since=0)
        client, answer = self._client(caller).within(UNASKED_SECONDS, 0), Future[Any]()

        def ask() -> None:
            try:
                answer.set_result(self._call(client, operation, arguments))
            except Exception as error:
                answer.set_exception(error)

        seconds = end - time.time()
        threading.Thread(target=ask, daemon=True).start()
        try:
            return answer.result(max(seconds, 0))
        except TimeoutError:
            if seconds >= _FAIR_SECONDS:
                self._mark_down()
            raise StoreError(f"The server at {self.url} gave no answer in time.") from None

    def whoami(self) -> Grant:
        return self._client(Caller()).within(PROBE_SECONDS, 0).whoami()

    def close(self) -> None:
        for client in list(self._clients.values()):
            client.close()

    def _client(self, caller: Caller) -> "OverHttp":
        from backstory.transport.over_http import OverHttp

        if not (key := saved_key(self._folder, self.url)):
            raise AccessError(
                f"This machine has no key for {self.url}. "
                f"Run `backstory connect {self.url} --name {self.name}`."
            )
        if key not in self._clients:
            self._clients[key] = OverHttp(self.url, key, Caller())
        return self._clients[key].acting_for(replace(caller, store=self._there))

    def _proved(self, caller: Caller, retries: int) -> "OverHttp":
        """A server that hangs then costs seconds and not a minute, and leaves no write in doubt."""
        from backstory.transport.over_http import UnreachedError

        if not 0 <= time.time() - self._answered <= DOWN_SECONDS:
            try:
                self._client(Caller()).within(PROBE_SECONDS, retries).whoami()
            except UnreachedError as error:
                self._mark_down()
                why = str(error).replace(", so a change may or may not have been saved", "")
                raise StoreError(
                    f"The store {self.name!r} was not reached, and nothing was sent. {why}"
                ) from error
        return self._client(caller)

    def _call(self, client: "OverHttp", operation: str, arguments: Mapping[str, Any]) -> Any:
        from backstory.transport.over_http import UnreachedError

        began = time.time()
        try:
            result = client.call(operation, _returned_by(operation), **arguments)
        except UnreachedError:
            # A call that a hook gave up on fails long after, when the server may be back.
            if began >= max(self._answered, self._failed):
                self._mark_down()
            raise
        self._answered = time.time()
        self._down.unlink(missing_ok=True)
        return result

    def _mark_down(self) -> None:
        self._answered, self._failed = 0, time.time()
        with suppress(OSError):
            self._down.write_text(str(self._failed), encoding="utf-8")

    def _require_up(self, since: float) -> None:
        try:
            # It is empty while another thread or process marks it.
            failed = float(self._down.read_text(encoding="utf-8") or self._down.stat().st_mtime)
        except (OSError, ValueError):
            return
        if failed >= since and 0 <= time.time() - failed < DOWN_SECONDS:
            raise StoreError(f"The server at {self.url} was down a moment ago. It is tried again soon.")


@cache
def _returned_by(operation: str) -> Any:
    """The resident passes results on without knowing their types, and the router must read some."""
    if operation not in OPERATIONS:
        raise NotFoundError(f"There is no operation {operation!r}.")
    return get_type_hints(OPERATIONS[operation])["return"]
