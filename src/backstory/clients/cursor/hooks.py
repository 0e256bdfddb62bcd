"""Cursor's hook dialect, as its documentation gives it. It has not been tried against Cursor."""

import re
from dataclasses import replace
from pathlib import Path

from backstory.clients.base import HookCall, Hooks, Json, Machine, Moment
from backstory.clients.payloads import existing, text_at
from backstory.clients.records import integer, mapping

MOMENTS: dict[str, Moment] = {
    "sessionStart": "start",
    "beforeSubmitPrompt": "prompt",
    "postToolUse": "command",
    "postToolUseFailure": "command",
    "stop": "stop",
    "preCompact": "stop",
}
SHELL_TOOL = "Shell"


def parse(payload: Json) -> HookCall | None:
    event = text_at(payload, "hook_event_name")
    session = text_at(payload, "conversation_id") or text_at(payload, "session_id")
    if event not in MOMENTS or not session:
        return None
    transcript = text_at(payload, "transcript_path")
    call = HookCall(
        MOMENTS[event], event, session, _folder(payload), Path(transcript) if transcript else None
    )
    if call.moment == "command":
        return _failure(call, payload)
    return replace(call, prompt=text_at(payload, "prompt")) if call.moment == "prompt" else call


def _failure(call: HookCall, payload: Json) -> HookCall | None:
    """The documentation leaves open which of the two events a command that exits with an error gets."""
    if call.event == "postToolUse":
        report = mapping(payload.get("tool_output"))
        failed = bool(integer(report.get("exitCode")))
        output = "\n".join(filter(None, (text_at(report, name) for name in ("stdout", "stderr", "output"))))
    else:
        failed = not payload.get("is_interrupt") and payload.get("failure_type") != "permission_denied"
        output = text_at(payload, "error_message")
    if not failed or payload.get("tool_name") != SHELL_TOOL:
        return None
    return replace(call, command=text_at(payload, "tool_input", "command"), output=output, failed=True)


def _folder(payload: Json) -> str | None:
    # A user's hook runs in ~/.cursor, so the working folder says nothing.
    match payload.get("workspace_roots"):
        case [str(root), *_]:
            return re.sub(r"^/(?=[A-Za-z]:)", "", root)  # a URL's path, as in /c:/code
    return None


def reply(call: HookCall, text: str) -> Json | None:
    if call.moment == "prompt":
        # Not in the documentation for this event. Others report that it reaches the model.
        return {"continue": True, "additional_context": text}
    return None if call.moment == "stop" else {"additional_context": text}


def context_files(machine: Machine, folder: Path) -> list[Path]:
    return existing(folder / "AGENTS.md", folder / ".cursorrules")


# Cursor documents no cap, so this is the smallest that any client has.
HOOKS = Hooks(parse, reply, cap=10_000, context_files=context_files)
