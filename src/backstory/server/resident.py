"""The resident: the operations, the hook's route, and its own comings and goings."""

import os
import secrets
import signal
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from backstory.clients.base import Machine
from backstory.failures import log_error
from backstory.local.address import GONE
from backstory.local.hook_events import may_brief, read_event
from backstory.local.hooks import answer, capture_seconds
from backstory.local.intake import Intake
from backstory.local.relay import PAYLOAD_BYTES, unpacked
from backstory.model.errors import BackstoryError, InputError
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.server.api import error_response, limited_body, operation_routes
from backstory.server.chores import Chores
from backstory.server.listener import Listener
from backstory.server.open_store import OpenStore
from backstory.version import __version__

WATCH_SECONDS = 0.5
GRACE_SECONDS = 4
_FIRST_SWEEP_SECONDS = 3


def serve(listener: Listener, *, sweep: bool) -> None:
    # A request takes the interpreter from a background thread many times, each after this long.
    sys.setswitchinterval(0.0005)
    Resident(listener).run(sweep=sweep)


class Resident:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._started = datetime.now(UTC)
        self._store = OpenStore(Path(listener.address.data))
        self._requests, self._last_request = 0, time.monotonic()
        self._first_hook: float | None = None
        self._chores = Chores(self._store, self._quiet_for)
        self._intake = Intake(self._store.current, self._chores.wake)
        own = {"/hook": self._hook, "/info": self._info, "/stop": self._stop}
        routes = [Route(path, endpoint, methods=["POST"]) for path, endpoint in own.items()]
        self._app = Starlette(routes=[*routes, *operation_routes(self._router_of)])
        config = uvicorn.Config(
            self._admit,
            interface="asgi3",
            loop="asyncio",
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            headers=[("backstory-proof", listener.proof)],
        )
        self._server = uvicorn.Server(config)

    def run(self, *, sweep: bool) -> None:
        if sweep:
            self._chores.sweep(Machine.current(), again=False)
        self._chores.start()
        threading.Thread(target=self._watch, daemon=True).start()
        # Uvicorn shuts down on a signal and then raises it again, which must not cut the rest short.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: self._leave())
        self._server.run([self._listener.socket])
        self._listener.withdraw()
        self._intake.await_marks(1)
        self._store.stores.close()

    def _watch(self) -> None:
        while not self._server.should_exit:
            time.sleep(WATCH_SECONDS)
            with suppress(BackstoryError):  # the next request reports it
                self._store.current()
            idle = self._quiet_for() > self._store.stores.settings.idle_seconds
            working = self._chores.is_busy or self._intake.is_busy()
            if (idle and not working) or self._store.stores.is_replaced() or not self._listener.is_findable():
                self._leave()
        time.sleep(GRACE_SECONDS)
        os._exit(0)

    def _leave(self) -> None:
        self._listener.withdraw()
        self._server.should_exit = True

    def _quiet_for(self) -> float:
        return 0 if self._requests else time.monotonic() - self._last_request

    async def _admit(self, scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "")
        if not secrets.compare_digest(given.encode(), f"Bearer {self._listener.token}".encode()):
            return await error_response(InputError("The token is wrong."), 401)(scope, receive, send)
        if self._store.stores.is_replaced():
            self._leave()
            return await Response(status_code=GONE)(scope, receive, send)
        self._requests += 1
        try:
            return await self._app(scope, receive, send)
        finally:
            self._requests -= 1
            # Asking whether it runs must not keep it running.
            if scope["path"] != "/info":
                self._last_request = time.monotonic()
            if scope["path"].startswith("/v1/"):
                self._chores.refine_later()

    def _router_of(self, request: Request) -> Router:
        agent, folder, store = (
            request.query_params.get(name) or None for name in ("agent", "folder", "store")
        )
        return self._store.current().acting_for(Caller(agent=agent, folder=folder, store=store))

    async def _info(self, request: Request) -> Response:
        return JSONResponse(
            {"pid": os.getpid(), "version": __version__, "started": self._started.isoformat()}
        )

    async def _stop(self, request: Request) -> Response:
        self._leave()
        return Response()

    async def _hook(self, request: Request) -> Response:
        body = await limited_body(request, 2 * PAYLOAD_BYTES)
        return Response(await run_in_threadpool(self._answer, body) if body else b"")

    def _answer(self, body: bytes) -> bytes:
        client = "unknown"
        try:
            relay = unpacked(body)
            client = relay.client
            if (event := read_event(relay)) is None:
                return b""
            self._first_hook = self._first_hook or time.monotonic()
            if may_brief(event):
                # What was said while no resident ran belongs in the first briefs.
                self._chores.sweep(event.machine, again=False)
                left = self._first_hook + _FIRST_SWEEP_SECONDS - time.monotonic()
                self._chores.first_sweep.wait(min(capture_seconds(event), left))
            try:
                return answer(event, self._store.current(), self._intake)
            finally:
                self._chores.sweep(event.machine, again=event.call.moment in ("start", "stop"))
                if event.call.moment == "stop":
                    self._chores.end_turn(event.caller, client, event.call.session)
        except Exception as error:
            log_error(client, error)
            return b""
