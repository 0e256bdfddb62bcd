"""Clients that get the MCP server and nothing else. Their paths come from their documentation."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import Client, Config, Plugin, stdio_server


def _client(name: str, title: str, paths: Callable[[Machine], list[Path]], **server: Any) -> Client:
    """`paths` gives the config file of each installation that the machine has."""

    def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
        return [Config(path, [stdio_server(launcher, **server)]) for path in paths(machine)]

    return Client(name, title, lambda machine: bool(paths(machine)), files)


def _inside(name: str, *folders: Path) -> list[Path]:
    return [folder / name for folder in folders if folder.is_dir()]


def _vscode(machine: Machine) -> list[Path]:
    return _inside("User/mcp.json", machine.app_data / "Code", machine.app_data / "Code - Insiders")


def _antigravity(machine: Machine) -> list[Path]:
    folder = machine.home / ".gemini"
    former = folder / "antigravity/mcp_config.json"
    if not (folder / "config").is_dir() and not any(folder.glob("antigravity*")):
        return []
    return [folder / "config/mcp_config.json", *([former] if former.exists() else [])]


def _windsurf(machine: Machine) -> list[Path]:
    return _inside("mcp_config.json", machine.home / ".codeium/windsurf", machine.home / ".config/devin")


def _claude_desktop(machine: Machine) -> list[Path]:
    return _inside("claude_desktop_config.json", machine.app_data / "Claude")


VSCODE = _client("vscode", "VS Code", _vscode, table="servers", type="stdio")
ANTIGRAVITY = _client("antigravity", "Antigravity", _antigravity)
WINDSURF = _client("windsurf", "Windsurf", _windsurf)
CLAUDE_DESKTOP = _client("claude-desktop", "Claude Desktop", _claude_desktop)
