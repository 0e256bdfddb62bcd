"""Cursor's hook dialect, as its documentation gives it. It has not been tried against Cursor."""

import re
from pathlib import Path

from backstory.clients.base import HookCall, Hooks, Json, Machine, Moment
from backstory.clients.payloads import existing, text_at

MOMENTS: dict[str, Moment] = {"sessionStart": "start", "stop": "stop", "preCompact": "stop"}


def parse(payload: Json) -> HookCall | None:
    event = text_at(payload, "hook_event_name")
    session = text_at(payload, "conversation_id") or text_at(payload, "session_id")
    if event not in MOMENTS or not session:
        return None
    transcript = text_at(payload, "transcript_path")
    return HookCall(
        MOMENTS[event], event, session, _folder(payload), Path(transcript) if transcript else None
    )


def _folder(payload: Json) -> str | None:
    # A user's hook runs in ~/.cursor, so the working folder says nothing.
    match payload.get("workspace_roots"):
        case [str(root), *_]:
            return re.sub(r"^/(?=[A-Za-z]:)", "", root)  # a URL's path, as in /c:/code
    return None


def reply(call: HookCall, text: str) -> Json | None:
    return {"additional_context": text} if call.moment == "start" else None


def context_files(machine: Machine, folder: Path) -> list[Path]:
    return existing(folder / "AGENTS.md", folder / ".cursorrules")


# Cursor documents no cap, so this is the smallest that any client has.
HOOKS = Hooks(parse, reply, cap=10_000, context_files=context_files)
