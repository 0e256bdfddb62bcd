"""The dialect of our OpenCode plugin, which borrows Claude Code's field names."""

from dataclasses import replace
from pathlib import Path

from backstory.clients.base import HookCall, Hooks, Json, Machine, Moment
from backstory.clients.payloads import additional_context, common_call, existing, text_at, up_to_repository

MOMENTS: dict[str, Moment] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "SubagentStart": "subagent",
    "PostToolUseFailure": "command",
    "Stop": "stop",
    "PreCompact": "stop",
}


def config_folder(machine: Machine) -> Path:
    return machine.folder("XDG_CONFIG_HOME", ".config") / "opencode"


def data_folder(machine: Machine) -> Path:
    return machine.folder("XDG_DATA_HOME", ".local/share") / "opencode"


def parse(payload: Json) -> HookCall | None:
    call = common_call(payload, MOMENTS)
    if call is None or call.moment != "command":
        return call
    return replace(call, output=text_at(payload, "error"), failed=True)


def context_files(machine: Machine, folder: Path) -> list[Path]:
    # Claude Code's files are read only where there is no AGENTS.md.
    personal = existing(config_folder(machine) / "AGENTS.md", machine.home / ".claude/CLAUDE.md")[:1]
    folders = up_to_repository(folder)
    project = existing(*(parent / "AGENTS.md" for parent in folders))
    return personal + (project or existing(*(parent / "CLAUDE.md" for parent in folders)))


HOOKS = Hooks(parse, additional_context, cap=100_000, context_files=context_files)
