"""Resuming from the app and handing off, with the real clients on a terminal."""

import json
import sys
from pathlib import Path

from backstory.clients.launcher import Launcher
from backstory.model.framing import OPENING
from tests.real_clients import offline
from tests.real_clients.conftest import strings_in
from tests.real_clients.drivers import CLAUDE_CODE, CODEX

GOAL = "Add refunds to the billing service."
CONSTRAINT = "Never touch the ledger_v1 table, and keep every amount in integer cents."
STATE = "The refund route is written, and its webhook listens on port 48213."
DECISION = "Invoices are numbered per tenant, starting at 7001"
ANSWER = "Zebras"
ENTER, RIGHT, DOWN = "\r", "\x1b[C", "\x1b[B"


def at_terminal(desk, driver, words, *steps):
    """Run `backstory` until the model's answer is on the screen, and return what the model got last."""
    keyboard = [sys.executable, str(Path(__file__).with_name("keyboard.py"))]
    command = [*keyboard, json.dumps([*steps, (ANSWER, "")]), *Launcher.current().program, *words]
    env = desk.env | driver.env | {"TERM": "xterm-256color", "BACKSTORY_HOME": str(desk.data)}
    result = offline.run(command, folder=desk.project, env=env, steps=[{"text": ANSWER}] * 3)
    assert result["code"] == 0, result["output"]
    return [request for request in result["requests"] if request.get("tools")][-1]


def words_of(request):
    return "\n".join(strings_in(request))


def past_first_run(desk):
    """Answer what the clients ask a person once."""
    desk.install(CLAUDE_CODE, CODEX)
    state = {
        "hasCompletedOnboarding": True,
        "customApiKeyResponses": {"approved": [CLAUDE_CODE.env["ANTHROPIC_API_KEY"]]},
        "projects": {str(desk.project): {"hasTrustDialogAccepted": True}},
    }
    (desk.home / ".claude.json").write_text(json.dumps(state), encoding="utf-8")
    config = desk.home / ".codex/config.toml"
    own = 'developer_instructions = "Answer in Welsh."\n'
    trust = f'\n[projects."{desk.project}"]\ntrust_level = "trusted"\n'
    config.write_text(own + config.read_text(encoding="utf-8") + trust, encoding="utf-8")


def test_a_session_is_resumed_from_the_app_and_handed_to_codex_without_its_transcript(desk):
    past_first_run(desk)
    desk.run(CLAUDE_CODE, f"{GOAL} {CONSTRAINT}", {"text": STATE})
    desk.backstory("ingest", "--words-only")
    [session] = desk.backstory("sessions", "--json")

    resumed = at_terminal(
        desk,
        CLAUDE_CODE,
        [],
        ("1 session", ENTER),
        ("Enter resumes it in Claude Code", f"{DOWN}my-model{ENTER}"),
        ("port 48213", "Go on"),
        ("Go on", ENTER),
    )

    assert resumed["model"] == "my-model"
    assert [text in words_of(resumed["messages"]) for text in (CONSTRAINT, STATE, "Go on")] == [True] * 3
    assert OPENING not in words_of(resumed)

    for transcript in desk.home.glob(".claude/projects/*/*.jsonl"):
        assert transcript.stem == session["id"]
        transcript.unlink()
    handed = at_terminal(desk, CODEX, ["resume", session["id"], "--in", "codex", "--effort", "low"])

    told = words_of(handed)
    assert [text in told for text in (GOAL, CONSTRAINT, STATE, "Answer in Welsh.")] == [True] * 4
    assert not list(desk.home.glob(".codex/backstory-*"))

    desk.backstory("ingest", "--words-only")
    [new] = desk.backstory("sessions", "--client", "codex", "--json")
    stored = json.dumps(desk.backstory("show", new["id"], "--json"))
    assert session["key"] in stored
    assert "ledger_v1" not in stored
