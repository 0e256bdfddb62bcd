"""Codex's hook dialect."""

from dataclasses import replace
from pathlib import Path

from backstory.clients.base import HookCall, Hooks, Json, Machine, Moment
from backstory.clients.payloads import additional_context, common_call, existing, text_at, up_to_repository

MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "SubagentStart": "subagent",
    "PostToolUse": "command",
    "Stop": "stop",
    "PreCompact": "stop",
}


def config_folder(machine: Machine) -> Path:
    return machine.folder("CODEX_HOME", ".codex")


def parse(payload: Json) -> HookCall | None:
    call = common_call(payload, MOMENTS)
    if call is None or call.moment != "command":
        return call
    if payload.get("tool_name") != "Bash":
        return None
    # Only the transcript has the exit code, so `failed` stays unknown.
    return replace(call, output=text_at(payload, "tool_response"))


def context_files(machine: Machine, folder: Path) -> list[Path]:
    return [
        path
        for parent in [config_folder(machine), *up_to_repository(folder)]
        for path in existing(parent / "AGENTS.override.md", parent / "AGENTS.md")[:1]
    ]


HOOKS = Hooks(parse, additional_context, cap=10_000, context_files=context_files)
