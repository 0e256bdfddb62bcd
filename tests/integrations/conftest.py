import asyncio
import os

import pytest

from backstory import Memory

# The frameworks read these when they are imported.
QUIET = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
}
os.environ.update(QUIET)


@pytest.fixture
def opened(backend, placed_home, request):
    """A `Memory` as a program opens it: on a folder, on PostgreSQL, or on a server with a plain key."""
    if backend.name == "http":
        served = request.getfixturevalue("transport")._served
        memory = Memory.open(served.url, key=served.key("me"))
    else:
        memory = Memory.open()
    with memory:
        yield memory


@pytest.fixture
def off_the_loop(opened, monkeypatch):
    """Fail any call to the store that is made on a thread whose event loop is running."""
    kind = type(opened._transport)
    call = kind.call

    def watched(self, operation, *returns, **arguments):
        with pytest.raises(RuntimeError, match="no running event loop"):
            asyncio.get_running_loop()
        return call(self, operation, *returns, **arguments)

    monkeypatch.setattr(kind, "call", watched)
    return opened
