"""What setup adds to OpenCode, whose hooks are a JavaScript plugin."""

import json
import re
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.opencode.hooks import config_folder, data_folder
from backstory.clients.wiring import (
    HOOK_SECONDS,
    SERVER_NAME,
    Config,
    Documents,
    Finding,
    Plugin,
    Server,
    on_path,
    value_at,
)

NAME = "opencode"

_LAUNCH = re.compile(
    r'^const LAUNCH = \{"command": \[("(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")', re.MULTILINE
)


def installed(machine: Machine) -> bool:
    return config_folder(machine).is_dir() or data_folder(machine).is_dir() or on_path(machine, "opencode")


def _config_files(machine: Machine) -> tuple[Path, Path]:
    """Return the file to write to, and its other spelling."""
    plain, commented = config_folder(machine) / "opencode.json", config_folder(machine) / "opencode.jsonc"
    return (commented, plain) if commented.exists() and not plain.exists() else (plain, commented)


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    env = {"environment": dict(launcher.env)} if launcher.env else {}
    server = Server("mcp", {"type": "local", "command": launcher.words("mcp"), **env}, "environment")
    launch = {
        "command": launcher.words("hook", NAME),
        "env": dict(launcher.env),
        "timeout": HOOK_SECONDS * 1000,
    }
    template = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
    plugin = template.replace("const LAUNCH = {};", f"const LAUNCH = {json.dumps(launch)};")
    chosen, other = _config_files(machine)
    return [
        Config(chosen, [server]),
        Config(other, [server], wanted=False),
        Plugin(config_folder(machine) / "plugins/backstory.js", plugin, _program),
    ]


def _program(plugin: str) -> str | None:
    return str(json.loads(found[1])) if (found := _LAUNCH.search(plugin)) else None


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    return [
        Finding(
            NAME, "enabled", False, "The MCP server is switched off.", f'Set "enabled" to true in {path}.'
        )
        for path in _config_files(machine)
        if value_at(documents(path), ("mcp", SERVER_NAME, "enabled")) is False
    ]
