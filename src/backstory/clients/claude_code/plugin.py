"""Our plugin as Claude Code's settings show it. Where setup has an entry too, the plugin's gives way."""

import json
import shutil
from pathlib import Path
from typing import Any

from backstory.clients.base import Machine
from backstory.clients.claude_code.hooks import config_folder
from backstory.clients.claude_code.wiring import NAME, state_file
from backstory.clients.wiring import Hook, Server, value_at

PLUGIN_ID = "backstory@backstory"


def is_enabled(machine: Machine) -> bool:
    """For the user, or for the project in the working folder, whose settings count first."""
    here = Path(".claude")
    for path in (here / "settings.local.json", here / "settings.json", _settings_file(machine)):
        if (enabled := value_at(_read(path), ("enabledPlugins", PLUGIN_ID))) is not None:
            return bool(enabled)
    return False


def setup_has_hook(machine: Machine, event: str) -> bool:
    return _can_run(machine, Hook(NAME, event, {}, group={}), _settings_file(machine))


def setup_has_server(machine: Machine) -> bool:
    return _can_run(machine, Server("mcpServers", {}), state_file(machine))


def _can_run(machine: Machine, part: Hook | Server, path: Path) -> bool:
    document = _read(path)
    programs = (part.program(value_at(document, keys)) for keys in part.find(document))
    return any(program and shutil.which(program, path=machine.env.get("PATH", "")) for program in programs)


def _settings_file(machine: Machine) -> Path:
    return config_folder(machine) / "settings.json"


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return None  # the client takes nothing from such a file either
