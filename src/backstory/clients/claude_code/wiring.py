"""What setup adds to Claude Code."""

from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.claude_code.hooks import MOMENTS, config_folder
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import (
    HOOK_SECONDS,
    SERVER_NAME,
    Config,
    Documents,
    Finding,
    Permission,
    Plugin,
    grouped_hooks,
    on_path,
    stdio_server,
)

NAME = "claude-code"


def state_file(machine: Machine) -> Path:
    return machine.folder("CLAUDE_CONFIG_DIR", "") / ".claude.json"


def installed(machine: Machine) -> bool:
    return config_folder(machine).is_dir() or state_file(machine).exists() or on_path(machine, "claude")


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    # A shell line rather than `args`: other clients run these hooks too, and might drop the arguments.
    handler = {"command": launcher.hook_line(NAME, machine.platform), "timeout": HOOK_SECONDS}
    hooks = grouped_hooks(NAME, handler, dict.fromkeys(MOMENTS) | {"PostToolUseFailure": "Bash"})
    allowed = Permission(("permissions", "allow"), f"mcp__{SERVER_NAME}")
    return [
        Config(config_folder(machine) / "settings.json", [*hooks, allowed]),
        Config(state_file(machine), [stdio_server(launcher, type="stdio")]),
    ]


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    settings = config_folder(machine) / "settings.json"
    if documents(settings).get("disableAllHooks"):
        cure = f'Remove "disableAllHooks" from {settings}.'
        return [Finding(NAME, "enabled", False, "All hooks are switched off.", cure)]
    return []
