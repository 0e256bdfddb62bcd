"""The whole product, from `backstory setup` to what a real client sends its model."""

import json

import pytest

from backstory.model.framing import CLOSING, OPENING
from tests.real_clients.drivers import CLAUDE_CODE, CODEX, DRIVERS, OPENCODE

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
    assert "starting at 7001" not in stored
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


@pytest.mark.parametrize("driver", [CLAUDE_CODE, CODEX, OPENCODE], ids=lambda driver: driver.name)
def test_an_instruction_comes_back_word_for_word_after_a_compaction(desk, driver):
    desk.install(driver)
    desk.backstory("setup", "--yes")

    request = desk.run_past_compaction(driver, f"Add refunds. {INSTRUCTION}")

    assert any(INSTRUCTION in block.partition(CLOSING)[0] for block in request.split(OPENING)[1:])
