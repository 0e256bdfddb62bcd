"""What the clients' hook dialects share."""

from pathlib import Path
from typing import Any

from backstory.clients.base import Cause, HookCall, Json, Moment

_CAUSES: dict[str, Cause] = {"resume": "resume", "fork": "resume", "clear": "clear", "compact": "compact"}


def text_at(value: Any, *keys: str) -> str:
    """Return the string under `keys`, or "" where the payload has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


def common_call(payload: Json, moments: dict[str, Moment]) -> HookCall | None:
    """Read the fields that Claude Code introduced and other clients adopted."""
    event, session = text_at(payload, "hook_event_name"), text_at(payload, "session_id")
    if event not in moments or not session:
        return None
    transcript = text_at(payload, "transcript_path")
    return HookCall(
        moments[event],
        event,
        session,
        folder=text_at(payload, "cwd") or None,
        transcript=Path(transcript) if transcript else None,
        cause=_CAUSES.get(text_at(payload, "source"), "startup"),
        prompt=text_at(payload, "prompt") if moments[event] == "prompt" else "",
        command=text_at(payload, "tool_input", "command"),
        call_id=text_at(payload, "tool_use_id") or None,
    )


def additional_context(call: HookCall, text: str) -> Json | None:
    # Context at a stop prolongs the turn, and Codex voids a reply that has any other top-level key.
    if call.moment == "stop":
        return None
    return {"hookSpecificOutput": {"hookEventName": call.event, "additionalContext": text}}


def up_to_repository(folder: Path) -> list[Path]:
    """Return the folders from the repository's root down to `folder`; outside a repository, only itself."""
    chain = [folder, *folder.parents]
    depth = next((index for index, parent in enumerate(chain) if (parent / ".git").exists()), 0)
    return chain[depth::-1]


def existing(*paths: Path) -> list[Path]:
    return [path for path in dict.fromkeys(paths) if path.is_file()]
