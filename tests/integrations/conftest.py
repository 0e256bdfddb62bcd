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
