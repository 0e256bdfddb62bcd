"""Cursor's hooks, on payloads in the shapes of its documentation."""

import json

import pytest

from backstory.clients.base import Machine
from backstory.clients.cursor.hooks import HOOKS
from tests.local.test_setup import content, set_up

MAKE = {"tool_name": "Shell", "tool_input": {"command": "make"}}


def payload(event, **more):
    common = {
        "conversation_id": "c",
        "cursor_version": "3.20",
        "workspace_roots": [],
        "transcript_path": None,
    }
    return common | {"hook_event_name": event} | more


@pytest.mark.parametrize(
    "failure",
    [
        payload("postToolUseFailure", **MAKE, error_message="No rule", failure_type="error"),
        payload("postToolUse", **MAKE, tool_output=json.dumps({"exitCode": 2, "stderr": "No rule"})),
    ],
)
def test_a_failed_command_is_heard_of_through_either_event(failure):
    call = HOOKS.parse(failure)

    assert (call.moment, call.command, call.output, call.failed) == ("command", "make", "No rule", True)
    assert HOOKS.reply(call, "text") == {"additional_context": "text"}


@pytest.mark.parametrize(
    "other",
    [
        payload("postToolUse", **MAKE, tool_output=json.dumps({"exitCode": 0})),
        payload("postToolUse", **MAKE, tool_output="plain text"),
        payload("postToolUseFailure", **MAKE, is_interrupt=True),
        payload("postToolUseFailure", **MAKE, failure_type="permission_denied"),
        payload("postToolUseFailure", tool_name="Read", error_message="No such file"),
    ],
)
def test_what_is_no_failed_command_is_ignored(other):
    assert HOOKS.parse(other) is None


def test_a_prompt_is_never_held_up_and_a_stop_never_prolonged():
    prompt, stop = HOOKS.parse(payload("beforeSubmitPrompt", prompt="Hi")), HOOKS.parse(payload("stop"))

    assert (prompt.prompt, HOOKS.reply(prompt, "text")) == (
        "Hi",
        {"continue": True, "additional_context": "text"},
    )
    assert HOOKS.reply(stop, "text") is None


def test_setup_wires_six_events_and_those_for_tools_only_to_the_shell(tmp_path):
    (tmp_path / ".cursor").mkdir()

    set_up(Machine(tmp_path))

    hooks = content(tmp_path / ".cursor/hooks.json")["hooks"]
    assert {event: entry.get("matcher") for event, [entry] in hooks.items()} == {
        **dict.fromkeys(["sessionStart", "beforeSubmitPrompt", "stop", "preCompact"]),
        **dict.fromkeys(["postToolUse", "postToolUseFailure"], "Shell"),
    }
