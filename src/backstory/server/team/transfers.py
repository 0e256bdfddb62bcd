"""`GET /v1/export` and `POST /v1/import`, which carry the file itself."""

import json
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from backstory.model.errors import StoreError
from backstory.model.results import Merged
from backstory.operations.uploads import import_upload, unpacks_within, write_download
from backstory.server.team import limits
from backstory.server.team.api import calls_of, json_response
from backstory.server.team.faults import Refusal
from backstory.server.team.offers import EXPORT, IMPORT
from backstory.server.team.rights import flag
from backstory.server.team.team import Team
from backstory.transport.over_http import COUNTS_HEADER

AT_ONCE = 2
_BUSY = f"The server is at its limit of {AT_ONCE} exports or imports at once. Try again shortly."


class _Download(FileResponse):
    """Clears up even if the client goes away, which a background task would not."""

    held: ExitStack

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self.held:
            await super().__call__(scope, receive, send)


def transfer_routes(team: Team) -> list[Route]:
    slots = threading.Semaphore(AT_ONCE)

    @contextmanager
    def slot() -> Iterator[None]:
        if not slots.acquire(blocking=False):
            raise Refusal(429, StoreError(_BUSY), {"Retry-After": "5"})
        try:
            yield
        finally:
            slots.release()

    def export(request: Request) -> Response:
        name = "backstory.jsonl.gz" if flag(request.query_params, "packed") else "backstory.jsonl"
        with calls_of(team, request).admitted("export", EXPORT) as context, ExitStack() as held:
            held.enter_context(slot())
            file = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="backstory-")), name)
            headers = {COUNTS_HEADER: json.dumps(write_download(context, file))}
            reply = _Download(file, headers=headers, media_type="application/octet-stream", filename=name)
            reply.held = held.pop_all()
            return reply

    async def import_(request: Request) -> Response:
        calls, dry_run = calls_of(team, request), flag(request.query_params, "dry_run")
        megabytes = team.settings.server.import_megabytes

        def admit() -> None:
            with calls.admitted("import", IMPORT):
                return

        def take() -> Merged:
            if not unpacks_within(file, megabytes << 20):
                raise limits.too_large(megabytes, "import_megabytes")
            merge = partial(import_upload, file=file, dry_run=dry_run, for_others=calls.seat.grant.admin)
            return calls.discreet("import", calls.run("import", IMPORT, merge))

        await run_in_threadpool(admit)  # before the file is taken
        with slot(), tempfile.TemporaryFile() as file:
            async for piece in limits.pieces(request, megabytes, "import_megabytes"):
                await run_in_threadpool(file.write, piece)
            return json_response(await run_in_threadpool(take))

    return [Route("/v1/export", export), Route("/v1/import", import_, methods=["POST"])]
