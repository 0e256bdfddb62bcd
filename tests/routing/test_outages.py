"""Hooks in a mapped folder, while the server is away."""

import math
import subprocess
import threading
import time

import pytest

from backstory.model.errors import StoreError
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.routing import remote
from tests.residents import PROGRAM, UNHURRIED, eventually, hook, payload, write_session
from tests.routing.conftest import turns_at


@pytest.mark.parametrize("state", ["down", "hanging"])
def test_hooks_carry_on_from_local_memory_and_capture_catches_up(alice, shop, wire, team, state, monkeypatch):
    monkeypatch.setattr(remote, "PROBE_SECONDS", 0.3)
    # On a busy machine the first hook has no time left for the server, and the second would wait it out.
    monkeypatch.setattr(remote, "_FAIR_SECONDS", -math.inf)
    alice.run("remember", "Answer like a quokka", "--kind", "rule")
    path = write_session(alice.home, "a", "Move the refund webhook", folder=shop)
    wire.state = state

    first = alice.fire("SessionStart", "a", shop, seconds=2)
    wire.received.clear()
    second = alice.fire("SessionStart", "b", shop)
    assert bytes(wire.received) == b""
    alice.fire("Stop", "a", shop, path)
    refused = alice.run("remember", "Refunds are queued", at=shop)
    failed = alice.run("ingest", "--words-only")

    assert "was not reached" in second and "Answer like a quokka" in second
    assert first in (second, "")  # on a busy machine, its deadline may have passed
    assert refused.status == 1 and "nothing was sent" in refused.err
    assert failed.status == 1 and turns_at(team) == {}
    wire.state = "up"
    monkeypatch.setattr(remote, "PROBE_SECONDS", 30)
    assert alice.run("ingest", "--words-only", "--json").json["turns"] == 2
    assert turns_at(team) == {"a": 2}
    assert "was not reached" not in alice.fire("SessionStart", "c", shop)
    assert b"quokka" not in wire.received
    assert alice.run("sessions", "--json").json == []


def test_a_call_that_a_hook_gave_up_on_does_not_mark_a_server_that_is_back(alice, shop, wire):
    server = alice.router().stores.remote("team")
    wire.received.clear()
    wire.state, before = "hanging", set(threading.enumerate())
    with pytest.raises(StoreError, match="no answer in time"):
        server.call_until(time.time(), Caller(), "search", {"query": "abandoned"})
    [waiting] = [one for one in set(threading.enumerate()) - before if one.name.endswith("(ask)")]
    eventually(lambda: b"abandoned" in wire.received)
    wire.state = "up"
    server.call(Caller(), "sessions", {})

    wire.cut()
    waiting.join()

    assert "was not reached" not in alice.fire("SessionStart", "a", shop)


def test_real_hooks_and_a_resident_use_the_server_and_do_without_it(alice, shop, team, wire):
    team.call("remember", Note, text="Invoices are numbered per tenant", kind="rule")
    path = write_session(alice.home, "a", "Move the refund webhook", folder=shop)
    alice.enter()

    assert "per tenant" in hook(payload("SessionStart", "a", shop, path), program=UNHURRIED)
    eventually(lambda: turns_at(team) == {"a": 2})
    found = subprocess.run(
        [*PROGRAM, "search", "refund", "--json"], cwd=shop, capture_output=True, check=True
    )
    assert b"Move the refund webhook" in found.stdout
    wire.state = "down"
    assert "was not reached" in hook(payload("SessionStart", "b", shop), program=UNHURRIED)
