"""The whole product, from `backstory setup` to what a real client sends its model."""

import json
import uuid

import pytest

from backstory.model.framing import OPENING
from tests.real_clients.drivers import CLAUDE_CODE, CODEX, DRIVERS, OPENCODE
from tests.real_clients.model_server import SUMMARY

DECISION = "Invoices are numbered per tenant, starting at 7001"
INSTRUCTION = "Never touch the ledger_v1 table, and keep every amount in integer cents."


def test_a_client_gets_the_brief_and_searches_and_neither_is_captured_again(desk, driver):
    desk.install(driver)
    desk.backstory("setup", "--yes")
    desk.backstory("remember", DECISION, "--kind", "decision")

    first, second = desk.run(driver, "Good morning", driver.search("invoices"), {"text": "Ready to start."})

    assert OPENING in first
    assert DECISION in first
    assert second.count(DECISION) > first.count(DECISION)

    desk.backstory("ingest")
    [session] = desk.backstory("sessions", "--json")
    stored = json.dumps(desk.backstory("show", session["id"], "--json"))
    assert "Good morning" in stored
    assert "Ready to start." in stored
    assert "7001" not in stored
    assert "Backstory memory" not in stored
    hits = desk.backstory("search", DECISION, "--json")
    assert [hit["kind"] for hit in hits if "7001" in hit["text"]] == ["decision"]


@pytest.mark.parametrize(
    ("speaker", "listener"),
    list(zip(DRIVERS, [*DRIVERS[1:], DRIVERS[0]], strict=True)),
    ids=lambda driver: driver.name,
)
def test_what_was_said_in_one_client_reaches_another(desk, speaker, listener):
    desk.install(speaker, listener)
    desk.backstory("setup", "--yes")
    answer = "The refund webhook now listens on port 48213."

    desk.run(speaker, "Move the refund webhook off the default port", {"text": answer})
    first, second = desk.run(listener, "Good morning", listener.search("refund webhook port"))

    assert "Move the refund webhook off the default port" in first
    assert second.count("48213") > first.count("48213")


def recalled(request):
    assert OPENING in request
    return "\n".join(block.partition("[End of Backstory memory]")[0] for block in request.split(OPENING)[1:])


def test_an_instruction_comes_back_after_claude_code_compacts(desk):
    desk.install(CLAUDE_CODE)
    desk.backstory("setup", "--yes")
    session = str(uuid.uuid4())

    desk.run(CLAUDE_CODE, f"Add refunds. {INSTRUCTION}", more=["--session-id", session])
    desk.run(CLAUDE_CODE, "/compact", {"text": SUMMARY}, more=["--resume", session])
    [request] = desk.run(CLAUDE_CODE, "Go on", more=["--resume", session])

    assert "Some work was under way." in request
    assert INSTRUCTION in recalled(request)


@pytest.mark.parametrize(
    ("driver", "more"),
    [(CODEX, ["-c", "model_auto_compact_token_limit=50000"]), (OPENCODE, [])],
    ids=["codex", "opencode"],
)
def test_an_instruction_comes_back_after_a_compaction_in_mid_turn(desk, driver, more):
    desk.install(driver)
    desk.backstory("setup", "--yes")

    step = driver.shell("echo working") | {"tokens": 99_000}
    request = desk.run(driver, f"Add refunds. {INSTRUCTION}", step, more=more)[-1]

    assert "Some work was under way." in request
    assert INSTRUCTION in recalled(request)
