"""Hooks in a mapped folder, while the server is away."""

import subprocess

import pytest

from backstory.model.notes import Note
from backstory.routing import remote
from tests.residents import PROGRAM, UNHURRIED, eventually, hook, payload, write_session
from tests.routing.conftest import turns_at


@pytest.mark.parametrize("state", ["down", "hanging"])
def test_hooks_carry_on_from_local_memory_and_capture_catches_up(alice, shop, wire, team, state, monkeypatch):
    monkeypatch.setattr(remote, "PROBE_SECONDS", 0.3)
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
