import threading

import pytest

from backstory.dream.language import asking
from tests.dream.language.scripted import Scripted


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(asking, "FIRST_PAUSE", 0.01)
    with Scripted() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.over.set()
        server.shutdown()
