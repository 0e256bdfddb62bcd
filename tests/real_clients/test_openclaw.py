"""The real OpenClaw, which takes a minute to answer one prompt."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from backstory.model.framing import CLOSING, OPENING
from tests.real_clients.drivers import OPENCLAW

pytestmark = [
    pytest.mark.thorough,
    pytest.mark.skipif(
        not Path(OPENCLAW.program).exists(),
        reason="OpenClaw is not installed: run .ci/install-clients --thorough",
    ),
]

DECISION = "Invoices are numbered per tenant, starting at 7001"
QUESTION = "Which port does the refund webhook listen on?"
FACT = "The refund webhook listens on port 48213"
SEARCH = {"tool": "tool_call", "input": {"id": OPENCLAW.search_tool, "args": {"query": "invoices"}}}


@pytest.fixture
def wired(desk):
    desk.install(OPENCLAW)
    desk.backstory("setup", "--yes")
    desk.backstory("remember", DECISION, "--kind", "decision")
    desk.backstory("remember", FACT, "--kind", "reference")
    return desk


def test_a_turn_gets_the_brief_a_recalled_fact_and_the_tools_and_is_captured_without_them(wired):
    reply = " ".join(f"Step {number} is as noted." for number in range(500))
    steps = [SEARCH, {"tool": "exec", "input": {"command": "cat rate.txt"}}, {"text": reply}]

    first, second, _ = wired.run(OPENCLAW, "", *steps, more=["--agent", "main", "--message", QUESTION])

    brief, recalled = (block.partition(CLOSING)[0] for block in first.split(OPENING)[1:])
    assert DECISION in brief
    assert FACT in recalled
    assert second.count(DECISION) > first.count(DECISION)

    with closing(
        sqlite3.connect(wired.home / ".openclaw/agents/main/agent/openclaw-agent.sqlite")
    ) as database:
        assert database.execute("SELECT count(event_zstd) FROM transcript_events").fetchone()[0]
    assert not wired.backstory("ingest", "--json")["skipped"]
    [session] = wired.backstory("sessions", "--json")
    turns = wired.backstory("show", session["id"], "--json")["turns"]
    assert (session["client"], session["project"]) == ("openclaw", "shop")
    assert [(turn["form"], turn["text"], turn["output"], turn["exit_code"]) for turn in turns] == [
        ("prompt", QUESTION, "", None),
        ("command", "cat rate.txt", "cat: rate.txt: No such file or directory", 1),
        ("reply", reply, "", None),
    ]


def test_a_group_is_told_nothing_and_cannot_search(wired):
    group = ["--session-key", "agent:main:discord:group:1", "--message", QUESTION]

    _, second = wired.run(OPENCLAW, "", SEARCH, more=group)

    assert OPENING not in second
    assert "private chats alone" in second
