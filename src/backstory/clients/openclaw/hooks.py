"""The dialect of our OpenClaw plugin, which borrows Claude Code's field names."""

from functools import partial
from pathlib import Path

from backstory.clients.base import Hooks, Machine, Moment
from backstory.clients.payloads import additional_context, common_call, existing

MOMENTS: dict[str, Moment] = {"SessionStart": "start", "UserPromptSubmit": "prompt", "Stop": "stop"}


def state_folder(machine: Machine) -> Path:
    profile = machine.env.get("OPENCLAW_PROFILE") or "default"
    name = ".openclaw" if profile == "default" else f".openclaw-{profile}"
    return named_path(
        machine, "OPENCLAW_STATE_DIR", named_path(machine, "OPENCLAW_HOME", machine.home) / name
    )


def named_path(machine: Machine, variable: str, default: Path) -> Path:
    """OpenClaw expands a `~` itself."""
    given = machine.env.get(variable, "").strip()
    return (
        machine.home / given.removeprefix("~").lstrip("/\\")
        if given.startswith("~")
        else Path(given or default)
    )


def context_files(machine: Machine, folder: Path) -> list[Path]:
    return existing(*(folder / name for name in ("AGENTS.md", "SOUL.md", "USER.md", "MEMORY.md")))


HOOKS = Hooks(partial(common_call, moments=MOMENTS), additional_context, 10_000, context_files)
