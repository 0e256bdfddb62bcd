"""Claude Code's hook dialect."""

import re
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
    return machine.folder("CLAUDE_CONFIG_DIR", ".claude")


def parse(payload: Json) -> HookCall | None:
    call = common_call(payload, MOMENTS)
    if call is None or _is_foreign(payload):
        return None
    if call.moment != "command":
        return call
    if payload.get("tool_name") != "Bash" or payload.get("is_interrupt"):
        return None
    output = re.sub(r"\AExit code \d+\n?", "", text_at(payload, "error"))
    return replace(call, output=output, failed=True)


def _is_foreign(payload: Json) -> bool:
    """Cursor and Copilot run Claude Code's hooks too."""
    if "cursor_version" in payload or "conversation_id" in payload or "hookEventName" in payload:
        return True
    # Copilot adds a time. So might Claude Code one day, which the transcript's place would show.
    transcript = Path(text_at(payload, "transcript_path"))
    return "timestamp" in payload and transcript.parent.parent.name != "projects"


def context_files(machine: Machine, folder: Path) -> list[Path]:
    names = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    project = existing(*(parent / name for parent in [*reversed(folder.parents), folder] for name in names))
    personal = config_folder(machine) / "CLAUDE.md"
    if not set(project) - {personal}:
        project = [folder / "AGENTS.md"]
    slug = re.sub(r"[^A-Za-z0-9]", "-", str(up_to_repository(folder)[0]))
    return existing(personal, *project, config_folder(machine) / "projects" / slug / "memory/MEMORY.md")


HOOKS = Hooks(parse, additional_context, cap=10_000, context_files=context_files)
