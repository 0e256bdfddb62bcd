"""One short conversation with another MCP server, in a thread of its own and under a deadline."""

import logging
import os
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Generic, TextIO, TypeVar, cast

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, Implementation

from backstory.home import expanded
from backstory.model.errors import BackstoryError
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.prose import clipped
from backstory.routing.outside import AS_SOURCE
from backstory.routing.outside.tokens import Tokens
from backstory.settings.sources import Source
from backstory.transport.over_http import ALLOW_HTTP, is_exposed, is_loopback
from backstory.version import __version__

T = TypeVar("T")

MOST_BYTES = 4 * 2**20
_GUARD = str(Path(__file__).with_name("guard.py"))
_THREAD = "backstory-source"
_QUOTED = 200


class SourceError(BackstoryError):
    """A source gave no usable answer."""


def _is_not_ours(record: logging.LogRecord) -> bool:
    return record.threadName != _THREAD


# The SDK logs a server's faulty lines and its URL, tokens and all. Its other users keep their logs.
for _name in list(logging.root.manager.loggerDict):
    if _name.partition(".")[0] in ("mcp", "client", "httpx2"):
        logging.getLogger(_name).addFilter(_is_not_ours)


class Conversation(Generic[T]):
    """It begins at once. A server that was started for it is ended after the answer or the deadline."""

    def __init__(self, source: Source, tokens: Tokens, talk: Callable[[Client], Awaitable[T]]) -> None:
        self._source, self._tokens, self._talk = source, tokens, talk
        self._until = time.monotonic() + source.seconds
        self._answer: Future[T] = Future()
        self._status: int | None = None
        self._is_too_large = False
        threading.Thread(target=self._run, name=_THREAD, daemon=True).start()

    def answer(self) -> T:
        try:
            return self._answer.result(max(self._until - time.monotonic(), 0))
        except TimeoutError:
            raise SourceError(f"It did not answer in {self._source.seconds:g} seconds.") from None

    def _run(self) -> None:
        with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as file:
            log = cast(TextIO, file)  # on Windows, a wrapper around one
            try:
                anyio.run(self._converse, log)
            except Exception as error:  # whatever another's server causes must cost only its hits
                if not self._answer.done():
                    self._answer.set_exception(SourceError(self._why(error, log)))

    async def _converse(self, log: TextIO) -> None:
        with anyio.move_on_after(self._until - time.monotonic()):
            async with AsyncExitStack() as held:
                if url := self._source.url:
                    http = await held.enter_async_context(self._http_client(httpx2.URL(url)))
                    link = streamable_http_client(url, http_client=http)
                else:
                    link = stdio_client(self._program(), log)
                us = Implementation(name="backstory", version=__version__)
                client = Client(link, client_info=us, validate_tool_results=False)
                self._answer.set_result(await self._talk(await held.enter_async_context(client)))

    def _program(self) -> StdioServerParameters:
        program, *arguments = self._source.command
        program = expanded(program)
        return StdioServerParameters(
            command=sys.executable,
            args=["-I", "-S", _GUARD, str(MOST_BYTES), shutil.which(program) or program, *arguments],
            env=self._tokens.variables | {AS_SOURCE: "1"},
            # In a repository, `npx` or `python -m` would run that repository's code, with the tokens.
            cwd=Path.home(),
        )

    def _http_client(self, url: httpx2.URL) -> httpx2.AsyncClient:
        if is_exposed(url):
            raise SourceError(
                f"Plain http would show queries and tokens to the network. Use https, or set {ALLOW_HTTP}=1."
            )
        return httpx2.AsyncClient(
            headers=self._tokens.headers | {"Accept-Encoding": "identity"},
            timeout=None,
            trust_env=not is_loopback(url.host),
            verify=url.scheme == "https" and httpx2.create_ssl_context(),
            event_hooks={"response": [self._watch]},
        )

    async def _watch(self, response: httpx2.Response) -> None:
        if response.request.method == "POST":
            self._status = response.status_code
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        response.stream = _Bounded(response.stream, self._refuse)

    def _refuse(self) -> None:
        self._is_too_large = True
        raise httpx2.ReadError("too large")

    def _why(self, error: BaseException, log: TextIO) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, SourceError):
            return str(error)
        if self._is_too_large:
            return "Its answer is too large."
        if self._status in (401, 403):
            return f"It refused us, with status {self._status}. Add it again with a valid key."
        if isinstance(error, httpx2.RequestError):
            return f"It cannot be reached: {self._quoted(str(error) or type(error).__name__)}"
        if self._status and self._status >= 300:
            return f"It answered with status {self._status}. Check its URL."
        if isinstance(error, MCPError) and error.code == CONNECTION_CLOSED and self._source.command:
            log.seek(max(os.fstat(log.fileno()).st_size - 2**14, 0))
            last_words = self._tokens.hidden_in(log.read(), self._source).strip().rpartition("\n")[2]
            return f"It ended without an answer. {self._quoted(last_words)}".strip()
        if isinstance(error, MCPError):
            return f"It gave an error: {self._quoted(str(error))}"
        return "Its answer is not MCP."

    def _quoted(self, text: str) -> str:
        return quoted(text, self._source, self._tokens)


def quoted(text: str, source: Source, tokens: Tokens) -> str:
    """Another's words, fit to stand in a message of ours."""
    short = clipped(inline(tokens.hidden_in(text[: 100 * _QUOTED], source)), _QUOTED)
    return short and f"“{short.replace('”', '')}”"


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, refuse: Callable[[], None]) -> None:
        self._stream, self._refuse = stream, refuse

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MOST_BYTES:
                self._refuse()
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
