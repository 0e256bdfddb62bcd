import json
import random
from pathlib import Path

import pytest

from backstory.clients.base import HookCall, Machine
from backstory.clients.registry import CLIENTS

DIALECTS = {name: client.hooks for name, client in CLIENTS.items() if client.hooks}


def payload(event, **more):
    common = {"session_id": "s", "cwd": "/shop", "transcript_path": "/c/projects/shop/s.jsonl"}
    return common | {"hook_event_name": event} | more


def test_a_start_after_a_compaction_says_so():
    call = DIALECTS["codex"].parse(payload("SessionStart", source="compact"))

    assert call == HookCall(
        "start", "SessionStart", "s", "/shop", Path("/c/projects/shop/s.jsonl"), "compact"
    )
    assert DIALECTS["codex"].reply(call, "text") == {
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": "text"}
    }


@pytest.mark.parametrize("client", ["claude-code", "codex", "opencode"])
@pytest.mark.parametrize("event", ["Stop", "PreCompact"])
def test_nothing_is_injected_at_a_stop(client, event):
    call = DIALECTS[client].parse(payload(event))

    assert call.moment == "stop"
    assert DIALECTS[client].reply(call, "text") is None


@pytest.mark.parametrize(
    ("client", "ignored"),
    [
        ("claude-code", payload("SessionStart", cursor_version="3.0")),
        ("claude-code", payload("SessionStart", timestamp="now", transcript_path="/w/transcripts/s.jsonl")),
        ("claude-code", {"hookEventName": "SessionStart", "sessionId": "s"}),
        ("claude-code", payload("PostToolUseFailure", tool_name="Read", error="No such file")),
        ("claude-code", payload("PostToolUseFailure", tool_name="Bash", is_interrupt=True)),
        ("codex", payload("PostToolUse", tool_name="apply_patch")),
        ("gemini-cli", payload("PreCompress", trigger="auto")),
        (
            "gemini-cli",
            payload("AfterTool", tool_name="run_shell_command", tool_response={"llmContent": "ok"}),
        ),
    ],
)
def test_foreign_payloads_and_events_of_no_use_are_ignored(client, ignored):
    assert DIALECTS[client].parse(ignored) is None


def test_a_gemini_prompt_loses_what_hooks_put_before_it():
    call = DIALECTS["gemini-cli"].parse(payload("BeforeAgent", prompt="<hook_context>x</hook_context>\n\nHi"))

    assert call.prompt == "Hi"


def test_cursor_is_briefed_for_its_workspace():
    start = {"hook_event_name": "sessionStart", "conversation_id": "c", "workspace_roots": ["/c:/shop"]}

    call = DIALECTS["cursor"].parse(start)

    assert call == HookCall("start", "sessionStart", "c", "c:/shop")
    assert DIALECTS["cursor"].reply(call, "text") == {"additional_context": "text"}


@pytest.mark.parametrize("client", DIALECTS)
def test_fields_of_any_type_give_a_well_typed_call_or_none(client):
    rng = random.Random(1)
    events = ["SessionStart", "sessionStart", "PostToolUse", "PostToolUseFailure", "AfterTool", "BeforeAgent"]
    fields = [
        "session_id",
        "cwd",
        "transcript_path",
        "source",
        "prompt",
        "tool_input",
        "tool_response",
        "error",
    ]
    values = [None, 1, [], [None], {}, {"command": 1, "llmContent": [1]}, "", "text"]
    calls = []
    for _ in range(500):
        odd = {name: rng.choice(values) for name in rng.sample([*fields, "workspace_roots"], 3)}
        tool = rng.choice(["Bash", "run_shell_command"])
        calls.append(DIALECTS[client].parse(payload(rng.choice(events), tool_name=tool) | odd))

    assert any(calls)
    for call in filter(None, calls):
        assert {type(text) for text in (call.session, call.prompt, call.command, call.output)} == {str}


@pytest.mark.parametrize(("client", "failed"), [("claude-code", True), ("codex", None), ("gemini-cli", True)])
def test_recorded_payloads_give_the_prompt_the_failure_and_the_stop(shared, client, failed):
    lines = (shared / f"clients/samples/{client}/hook-stdin.jsonl").read_text(encoding="utf-8").splitlines()

    calls = list(filter(None, (DIALECTS[client].parse(json.loads(line)) for line in lines)))

    start, prompt, command = calls[:3]
    assert (start.moment, prompt.prompt) == ("start", "check.sh fails, please fix it")
    assert (command.command, command.failed) == ("sh check.sh", failed)
    assert command.output.strip() == "cat: rate.txt: No such file or directory"
    assert calls[-1].moment == "stop"


@pytest.mark.parametrize(
    ("client", "loaded"),
    [
        ("claude-code", [".claude/CLAUDE.md", "shop/CLAUDE.md"]),
        ("codex", ["shop/AGENTS.md", "shop/api/AGENTS.override.md"]),
        ("gemini-cli", ["shop/GEMINI.md"]),
        ("opencode", [".claude/CLAUDE.md", "shop/AGENTS.md", "shop/api/AGENTS.md"]),
    ],
)
def test_context_files_are_those_that_the_client_loads(home, client, loaded):
    project = [".git", "CLAUDE.md", "AGENTS.md", "GEMINI.md", "api/AGENTS.md", "api/AGENTS.override.md"]
    for name in [".claude/CLAUDE.md", *(f"shop/{name}" for name in project)]:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).touch()

    assert DIALECTS[client].context_files(Machine(home), home / "shop/api") == [
        home / name for name in loaded
    ]
