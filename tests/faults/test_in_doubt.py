"""The resident ends between its commit and its reply, where a seeded kill seldom lands."""

from contextlib import closing

import pytest

from backstory import ConflictError, Memory, StoreError
from backstory.local import resident
from backstory.model.scopes import Caller
from backstory.transport.over_socket import OverSocket


@pytest.fixture
def unanswered(transport, monkeypatch):
    def call(_self, operation, returns, /, **arguments):
        transport.call(operation, returns, **arguments)
        raise ConnectionResetError

    monkeypatch.setattr(OverSocket, "call", call)
    monkeypatch.setattr(resident, "resident_info", lambda: True)
    with closing(Memory(resident.connect(Caller(), models="none"))) as memory:
        yield memory


def test_an_outcome_is_not_counted_twice(memory, unanswered):
    doubted, control = memory.remember("Deploys go to Fly.io"), memory.remember("Builds need Node 22")

    with pytest.raises(StoreError, match="may have been done already"):
        unanswered.outcome(doubted.id, worked=True)

    assert memory.show(doubted.id).note.standing == memory.outcome(control.id, worked=True).standing


def test_a_conflict_with_the_first_attempt_says_so(memory, unanswered):
    note = memory.remember("Deploys go to Heroku")

    with pytest.raises(ConflictError, match="may have been done already"):
        unanswered.edit(note.id, "Deploys go to Fly.io", version=1)
