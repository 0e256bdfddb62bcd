from functools import cache

import pytest

from backstory.recall import transformers

_network = cache(transformers._Network)


@pytest.fixture(autouse=True)
def one_network(monkeypatch):
    """Loading the real embedding model costs more than most of these tests, and it keeps no state."""
    monkeypatch.setattr(transformers, "_Network", _network)
