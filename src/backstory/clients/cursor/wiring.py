"""What setup adds to Cursor, as its documentation gives it."""

from backstory.clients.base import Machine
from backstory.clients.cursor.hooks import MOMENTS, SHELL_TOOL
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import HOOK_SECONDS, Config, Hook, Part, Plugin, on_path, stdio_server

NAME = "cursor"


def installed(machine: Machine) -> bool:
    folders = (machine.home / ".cursor", machine.app_data / "Cursor")
    return any(folder.is_dir() for folder in folders) or on_path(machine, "cursor-agent")


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    handler = {"command": launcher.hook_line(NAME, machine.platform), "timeout": HOOK_SECONDS}
    hooks: list[Part] = [
        Hook(NAME, event, handler | ({"matcher": SHELL_TOOL} if moment == "command" else {}))
        for event, moment in MOMENTS.items()
    ]
    return [
        Config(machine.home / ".cursor/hooks.json", hooks, required={"version": 1}),
        Config(machine.home / ".cursor/mcp.json", [stdio_server(launcher)]),
    ]
