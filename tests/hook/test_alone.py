"""A hook with no resident, in this process."""

import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from backstory.hook import alone
from backstory.local.relay import Relay
from backstory.recall import word_vectors
from backstory.recall.models import Models
from tests.residents import injected, payload

DECISION = "Invoices are numbered per tenant"


@pytest.fixture
def ask(memory, monkeypatch):
    memory.remember(DECISION, kind="decision")
    monkeypatch.setattr(alone, "spawn_resident", lambda sweep: None)

    def ask():
        said, now = [], time.time()
        run = SimpleNamespace(client="codex", deadline=now + 600, say=said.append)
        given = payload("UserPromptSubmit", prompt="How are invoices numbered per tenant?")
        alone.answer_alone(run, Relay("codex", "backstory", now, run.deadline, {}, given))
        return injected(*said)

    return ask


def test_it_loads_no_model(ask, monkeypatch):
    fine, loaded = Models.fine, []
    monkeypatch.setattr(Models, "fine", lambda models: loaded.append(fine(models)))
    monkeypatch.setattr(word_vectors, "embed_weighted", lambda *given: loaded.append(given))

    assert DECISION in ask()
    assert not any(loaded)


def test_it_answers_while_another_holds_the_write_lock(ask, home):
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(home / "backstory/backstory.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert DECISION in pool.submit(ask).result(20)
