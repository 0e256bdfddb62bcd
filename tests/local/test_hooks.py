"""What each moment does, in this process. tests/hook has the process around it."""

import json
import os
import sqlite3
import time
from concurrent.futures import wait
from contextlib import closing
from pathlib import Path

import pytest

from backstory import failures
from backstory.local import hooks
from backstory.local.hook_events import read_event
from backstory.local.intake import Intake
from backstory.local.relay import Relay, unpacked
from backstory.model.errors import StoreError
from backstory.model.results import Injection
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from tests.clients.transcripts import claude, codex, codex_call, jsonl, result, use
from tests.residents import injected, payload, write_session

DECISION = "Invoices are numbered per tenant"
ERROR = "ModuleNotFoundError: No module named 'ledgerlib'"


@pytest.fixture
def transport(home):
    with closing(Router.open(home / "backstory", Caller())) as opened:
        yield opened


@pytest.fixture
def intake(transport, monkeypatch):
    monkeypatch.setattr(hooks, "CAPTURE_SECONDS", dict.fromkeys(hooks.CAPTURE_SECONDS, 60))
    intake = Intake(lambda: transport)
    yield intake
    wait(intake.catch_up())
    intake.await_marks(60)


@pytest.fixture
def fire(transport, intake):
    def fire(given, client="claude-code", *, began=None, env=(), store=transport, settle=True):
        began = began or time.time()
        event = read_event(Relay(client, "backstory", began, began + 60, dict(env), given))
        reply = hooks.answer(event, store, intake)
        assert not settle or intake.await_marks(60)
        return injected(reply)

    return fire


@pytest.fixture
def decided(memory):
    memory.remember(DECISION, kind="decision")


def test_a_start_hears_of_another_clients_stop_and_the_injection_is_recorded(fire, home, transport):
    path = write_session(home, "a", "Move the refund webhook")

    assert fire(payload("Stop", "a", transcript=path)) == ""
    text = fire(payload("SessionStart"), "codex")

    assert "Move the refund webhook" in text
    [injection] = transport.call("last", list[Injection])
    assert (injection.client, injection.session, injection.brief.text) == ("codex", "new", text)


def test_a_start_hears_what_a_crashed_session_wrote_after_its_last_hook(fire, home):
    fire(payload("SessionStart", "a", transcript=home / ".claude/projects/shop/a.jsonl"))
    write_session(home, "a", "Move the refund webhook")

    assert "Move the refund webhook" in fire(payload("SessionStart"))
    assert hooks.recent_failures() == []


def test_a_compaction_restores_what_no_hook_had_handed_over(fire, home):
    path = write_session(home, "a", "Add refunds. Never touch the ledger_v1 table.")

    assert "Never touch the ledger_v1" in fire(
        payload("SessionStart", "a", transcript=path, source="compact")
    )


def test_the_brief_leaves_out_what_the_client_loads(fire, decided, tmp_path):
    (tmp_path / "CLAUDE.md").write_text(f"- {DECISION}\n", encoding="utf-8")

    assert DECISION not in fire(payload("SessionStart", folder=tmp_path))
    assert DECISION in fire(payload("SubagentStart", folder=tmp_path), "codex")


def test_gemini_is_briefed_at_its_first_prompt_only(fire, decided):
    assert fire(payload("SessionStart"), "gemini-cli") == ""
    assert DECISION in fire(payload("BeforeAgent", prompt="Good morning"), "gemini-cli")
    assert fire(payload("BeforeAgent", prompt="Thanks"), "gemini-cli") == ""


def test_two_hooks_for_one_event_inject_once_but_a_later_event_does_again(fire, decided):
    start, began = payload("SessionStart"), time.time()

    assert DECISION in fire(start, began=began)
    assert fire(start, began=began) == ""
    assert fire(start, env={"CLAUDE_PLUGIN_ROOT": "/plugin"}) == ""
    assert DECISION in fire(start)


def test_a_hook_that_gave_up_is_not_recorded_as_having_spoken(fire, decided, transport):
    assert fire(payload("SessionStart"), began=time.time() - 100) == ""
    assert transport.call("last", list[Injection]) == []


def test_nothing_is_injected_in_a_pause_or_an_ignored_folder(fire, decided, transport, home):
    (home / "backstory/settings.toml").write_text('ignore = ["/secret"]', encoding="utf-8")
    with closing(Router.open(home / "backstory", Caller())) as store:
        assert fire(payload("SessionStart", folder="/secret/deal"), store=store) == ""
        assert DECISION in fire(payload("SessionStart"), store=store)
    transport.call("pause", type(None), paused=True)
    assert fire(payload("SessionStart")) == ""


def test_a_role_is_briefed_with_its_own_notes(fire, transport):
    transport.acting_for(Caller(agent="reviewer")).call("remember", object, text=DECISION, layer="agent")

    assert fire(payload("SessionStart", "a")) == ""
    assert DECISION in fire(payload("SessionStart", "b"), env={"BACKSTORY_AGENT": "reviewer"})


def test_the_reply_does_not_wait_for_a_writer(fire, decided, home, transport, intake):
    with closing(sqlite3.connect(home / "backstory/backstory.db")) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert DECISION in fire(payload("BeforeAgent", prompt="Hello"), "gemini-cli", settle=False)
        assert fire(payload("BeforeAgent", prompt="Thanks"), "gemini-cli", settle=False) == ""

    assert intake.await_marks(60)
    assert len(transport.call("last", list[Injection], limit=5)) == 1


@pytest.fixture
def fixed_before(fire, home):
    path = home / "earlier.jsonl"
    steps = [
        ("pytest tests", ERROR, True),
        ("pip install ledgerlib", "Done", False),
        ("pytest tests", "ok", False),
    ]
    messages = [("user", "Run the tests")]
    for number, (command, output, failed) in enumerate(steps):
        messages += [use(f"c{number}", "Bash", command=command), result(f"c{number}", output, failed)]
    path.write_bytes(jsonl(claude(*messages)))
    fire(payload("Stop", "s", transcript=path))
    return {"tool_name": "Bash", "tool_input": {"command": "pytest tests"}, "tool_use_id": "call"}


def test_a_failed_command_is_told_what_fixed_it(fire, fixed_before):
    failure = payload("PostToolUseFailure", error=f"Exit code 1\n{ERROR}", **fixed_before)

    assert "pip install ledgerlib" in fire(failure)


@pytest.mark.parametrize("code", [0, 1])
def test_in_codex_the_transcript_says_whether_the_command_failed(fire, fixed_before, home, code):
    output = json.dumps({"output": ERROR, "metadata": {"exit_code": code}})
    records = [
        codex("session_meta", id="new", cwd="/shop"),
        codex("event_msg", type="user_message", message="Go"),
    ]
    path = home / "rollout.jsonl"
    path.write_bytes(jsonl([*records, *codex_call("call", "shell", output, command=["pytest", "tests"])]))

    text = fire(payload("PostToolUse", transcript=path, tool_response=ERROR, **fixed_before), "codex")

    assert ("pip install ledgerlib" in text) is bool(code)


@pytest.mark.parametrize("body", [b"", b"\0\0", b"\0{}\0\0\xff"])
@pytest.mark.parametrize("env", [{}, {"HOME": "", "CODEX_HOME": "/a=b/\udcff ü"}])
def test_a_relay_arrives_as_it_was_sent(body, env):
    relay = Relay("", "", 1.5, 4.1, env, body)

    assert vars(unpacked(relay.packed())) == vars(relay)


def test_the_log_is_private_redacted_and_capped():
    for number in range(2000):
        failures.log_failure("codex", f"Failure {number}\n\x1b[31m" + "." * 200)
    failures.log_error("codex", ValueError("the person's prompt"))
    failures.log_error("codex", StoreError("postgresql://me:hunter2hunter2@db/x failed"))

    logs = [path for path in map(Path, failures.log_files()) if path.exists()]
    text = "".join(path.read_text(encoding="utf-8") for path in logs)
    assert len(text) < 2.1 * failures.LOG_BYTES
    assert {path.stat().st_mode & 0o077 for path in logs} == {0}
    assert [word for word in ("prompt", "hunter2", "\x1b") if word in text] == []
    assert [failure.why[:12] for failure in hooks.recent_failures(3)] == [
        "postgresql:/",
        "Unexpected V",
        "Failure 1999",
    ]


@pytest.mark.parametrize("event", ["sessionStart", "SessionStart"])
def test_cursor_is_briefed_once_though_it_also_runs_claude_codes_hook(decided, transport, intake, event):
    def relay(client, name):
        given = {"hook_event_name": name, "conversation_id": "c", "session_id": "c", "cursor_version": "3.20"}
        return Relay(client, "backstory", time.time(), time.time() + 60, {}, json.dumps(given).encode())

    reply = hooks.answer(read_event(relay("cursor", "sessionStart")), transport, intake)

    assert DECISION in json.loads(reply)["additional_context"]
    assert read_event(relay("claude-code", event)) is None


def test_turns_without_times_stay_out_when_their_file_grows_after_a_pause(fire, transport, home, memory):
    path = home / ".cursor/projects/shop/agent-transcripts/chat/chat.jsonl"
    path.parent.mkdir(parents=True)
    stop = {"hook_event_name": "stop", "conversation_id": "chat", "transcript_path": str(path)}

    for text, paused in (("In the pause", True), ("After it", False)):
        transport.call("pause", type(None), paused=paused)
        with path.open("a", encoding="utf-8") as file:
            print(json.dumps({"role": "user", "message": {"content": text}}), file=file)
        os.utime(path, (time.time(), time.time()))  # a file system's clock lags
        fire(json.dumps(stop).encode(), "cursor")

    assert [turn.text for turn in memory.show("chat").turns] == ["After it"]
