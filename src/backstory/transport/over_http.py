"""Operations on a team's server."""

import ipaddress
import json
import os
import random
import secrets
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from copy import copy
from pathlib import Path
from typing import Any, Self, TypeVar, cast
from urllib.parse import quote

import httpx2

from backstory.home import data_folder
from backstory.model.access import Grant
from backstory.model.errors import AccessError, InputError, StoreError
from backstory.model.redaction import redact
from backstory.model.results import Exported, Merged
from backstory.model.scopes import Caller
from backstory.transport.over_socket import decoded, encoded, error_in
from backstory.version import __version__

T = TypeVar("T")

VERSION_HEADER = "Backstory-Version"
COUNTS_HEADER = "Backstory-Counts"
RETRY_HEADER = "Idempotency-Key"
ALLOW_HTTP = "BACKSTORY_ALLOW_HTTP"

_PASSING = (429, 502, 503, 504)
_DEFAULT = ("policy", "open")
_CONNECT_SECONDS = 5
_FIRST_PAUSE = 0.2
# Answered only when the whole store has been gone through.
_SLOW_SECONDS = 3600
_SLOW = ("export", "import", "forget", "forget_remains", "dream")
# Things are matched by these, so they must arrive as they are.
_IDENTIFYING = frozenset(
    {"id", "ids", "session", "session_id", "source_id", "copy_id", "parent", "thread", "key", "stamp", "seen"}
)
# A framework's resumable state, which must come back byte for byte.
_OPAQUE = ("steps", "spans")


class UnreachedError(StoreError):
    """The server is away, as against one that answers and refuses."""


class OverHttp:
    """Threads may share it."""

    def __init__(self, url: str, key: str, caller: Caller, *, deadline: float = 60, retries: int = 4) -> None:
        """The key decides the owner. A `caller` may name one of its stores, a role and a stricter policy.

        A call is tried again up to `retries` times within `deadline` seconds, and writes only once.
        """
        address = _address(url)
        if not ((key := key.strip()) and key.isascii() and key.isprintable()):
            raise AccessError("A server needs a key. `backstory keys create NAME` there makes one.")
        self.url, self._deadline, self._retries = str(address).rstrip("/"), deadline, retries
        self._query = _query_of(caller)
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {key}", "User-Agent": f"backstory/{__version__}"},
            # A proxy would take the key off this machine, and loading certificates takes 20 ms.
            trust_env=not is_loopback(address.host),
            verify=address.scheme == "https" and httpx2.create_ssl_context(),
        )

    def acting_for(self, caller: Caller) -> Self:
        """It shares this one's connections."""
        other = copy(self)
        other._query = _query_of(caller)
        return other

    def within(self, deadline: float, retries: int) -> Self:
        other = copy(self)
        other._deadline, other._retries = deadline, retries
        return other

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        if operation == "own_folder":
            return cast(T, None)
        if operation == "export":
            return cast(T, self._export(Path(arguments["path"]).resolve()))
        if operation == "import_export":
            return cast(T, self._import(Path(arguments["path"]).resolve(), arguments.get("dry_run", False)))
        try:
            body = encoded(operation, _redacted(json.loads(encoded(operation, arguments))))
        except RecursionError:
            raise InputError(
                f"An argument of `{operation}` is nested too deeply. Nothing was done."
            ) from None
        return self._ask("POST", operation, self._decoding(returns), lambda: body)

    def whoami(self) -> Grant:
        """Say what the key allows, which also proves that the server can be reached."""
        return self._ask("GET", "whoami", self._decoding(Grant))

    def close(self) -> None:
        self._client.close()

    def _export(self, file: Path) -> Exported:
        if file.is_relative_to(Path(data_folder()).resolve()):
            raise InputError(
                f"{file} is inside Backstory's own folder, where nothing may outlive `forget`. "
                "Nothing was exported. Name a file elsewhere."
            )
        with _using(file, "exported"), tempfile.TemporaryDirectory(dir=file.parent, prefix=".") as folder:
            draft = Path(folder, "export")
            draft.touch(mode=0o600)

            def save(reply: httpx2.Response) -> dict[str, int]:
                with draft.open("wb") as out:
                    out.writelines(reply.iter_bytes())
                    out.flush()
                    os.fsync(out.fileno())
                return decoded(reply.headers[COUNTS_HEADER].encode(), dict[str, int])

            counts = self._ask("GET", "export", save, packed=file.suffix.lower() == ".gz")
            draft.replace(file)
        return Exported(str(file), file.stat().st_size, **counts)

    def _import(self, file: Path, dry_run: bool) -> Merged:
        """An export was redacted when it was written, and its checksum would not survive a change."""
        with _using(file, "imported"), file.open("rb") as opened:

            def from_the_start() -> Any:
                opened.seek(0)
                return opened

            return self._ask("POST", "import", self._decoding(Merged), from_the_start, dry_run=dry_run)

    def _ask(
        self,
        method: str,
        route: str,
        read: Callable[[httpx2.Response], T],
        body: Callable[[], Any] = lambda: None,
        **query: bool,
    ) -> T:
        end = time.monotonic() + (max(self._deadline, _SLOW_SECONDS) if route in _SLOW else self._deadline)
        kind = "application/octet-stream" if route == "import" else "application/json"
        headers = {RETRY_HEADER: secrets.token_hex(16), "Content-Type": kind}
        for attempt in range(self._retries + 1):
            left, pause = (
                max(end - time.monotonic(), 0.01),
                _FIRST_PAUSE * 2**attempt * random.uniform(0.8, 1.2),
            )
            request = self._client.build_request(
                method,
                f"{self.url}/v1/{quote(route, safe='')}",
                params=self._query | query,
                headers=headers,
                content=body(),
                timeout=httpx2.Timeout(left, connect=min(left, _CONNECT_SECONDS)),
            )
            try:
                with closing(self._client.send(request, stream=True)) as reply:
                    if reply.status_code == 200 and VERSION_HEADER in reply.headers:
                        return read(reply)
                    error = self._error_in(reply)
                    if reply.status_code not in _PASSING:
                        raise error
                    if reply.status_code == 503 and VERSION_HEADER in reply.headers:
                        error = UnreachedError(str(error))
                    if reply.status_code == 429 and reply.headers.get("Retry-After", "").isdecimal():
                        pause = max(pause, int(reply.headers["Retry-After"]))
            except httpx2.RequestError as fault:
                error = self._unreached(fault)
            if attempt == self._retries or time.monotonic() + pause >= end:
                break
            time.sleep(pause)
        raise error

    def _decoding(self, returns: type[T]) -> Callable[[httpx2.Response], T]:
        def decode(reply: httpx2.Response) -> T:
            try:
                return decoded(reply.read(), returns)
            except ValueError:
                raise StoreError(
                    f"The reply of {self.url} cannot be read. It runs Backstory "
                    f"{reply.headers[VERSION_HEADER]:.20}, and this is {__version__}: upgrade the older one."
                ) from None

        return decode

    def _error_in(self, reply: httpx2.Response) -> Exception:
        if VERSION_HEADER in reply.headers:
            try:
                return error_in(reply.read())
            except (ValueError, LookupError, TypeError):
                pass
        hint = "It redirects, and a key follows no redirect. " if reply.is_redirect else ""
        return UnreachedError(
            f"{self.url} gave a reply that is not Backstory's, with status {reply.status_code}. {hint}"
            "Check the URL, and that `backstory serve` runs behind it."
        )

    def _unreached(self, fault: httpx2.RequestError) -> StoreError:
        if isinstance(fault, httpx2.ConnectError | httpx2.ConnectTimeout):
            why = f"cannot be reached ({fault})"
        else:
            why = "gave no answer in time" if isinstance(fault, httpx2.TimeoutException) else "broke off"
            why += ", so a change may or may not have been saved"
        return UnreachedError(
            f"The server at {self.url} {why}. Check the URL, and that `backstory serve` runs."
        )


def _query_of(caller: Caller) -> dict[str, str]:
    told = {"store": caller.store, "agent": caller.agent, "policy": caller.policy}
    query = {name: redact(value) for name, value in told.items() if value and (name, value) != _DEFAULT}
    if caller.agent and caller.is_user:  # two ids that look like secrets must not become one
        query["agent"] = caller.agent
    return query | {name: "true" for name in ("private", "reads_shared") if getattr(caller, name)}


def server_url(url: str) -> str:
    """Return the one spelling of a server's address."""
    return str(_address(url)).rstrip("/")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_exposed(address: httpx2.URL) -> bool:
    """Whether the network would see what is sent there, without the user's having allowed that."""
    return address.scheme == "http" and not (is_loopback(address.host) or os.environ.get(ALLOW_HTTP) == "1")


def _address(url: str) -> httpx2.URL:
    try:
        address = httpx2.URL(url.strip())
    except (httpx2.InvalidURL, UnicodeError):
        address = httpx2.URL()
    has_host = address.host and "%" not in address.host
    if address.scheme not in ("http", "https") or not has_host or address.userinfo or address.query:
        raise InputError("Write a server's URL like https://memory.example.com, and give its key apart.")
    if is_exposed(address):
        raise InputError(
            f"Plain http would show the key to the network on its way to {address.host}. Nothing was sent. "
            f"Use https, or set {ALLOW_HTTP}=1 on a network that you trust."
        )
    # People paste the address that they gave to an MCP client.
    path = address.path.rstrip("/").removesuffix("/mcp").removesuffix("/v1")
    return address.copy_with(path=path, fragment=None)


def _redacted(value: Any, name: str = "") -> Any:
    if name in _OPAQUE:
        return value
    if isinstance(value, dict):
        return {field: _redacted(part, field.strip().lower()) for field, part in value.items()}
    if isinstance(value, list):
        return [_redacted(part, name) for part in value]
    return redact(value) if isinstance(value, str) and name not in _IDENTIFYING else value


@contextmanager
def _using(file: Path, done: str) -> Iterator[None]:
    if file.exists() and not file.is_file():
        raise InputError(
            f"{file} is not a plain file. Nothing was {done}. Name a file, such as memory.jsonl."
        )
    try:
        yield
    except OSError as error:
        raise InputError(f"{file} cannot be used: {error.strerror}. Nothing was {done}.") from error
