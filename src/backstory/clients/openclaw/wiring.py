"""What setup adds to OpenClaw: the MCP server, a plugin, and leave for that plugin to see prompts."""

import json
from dataclasses import replace
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.openclaw.hooks import named_path, state_folder
from backstory.clients.payloads import text_at
from backstory.clients.records import mapping
from backstory.clients.wiring import (
    HOOK_SECONDS,
    SERVER_NAME,
    Config,
    Documents,
    Finding,
    Keys,
    Plugin,
    Switch,
    on_path,
    stdio_server,
    value_at,
)

NAME = "openclaw"

_ENTRY = ("plugins", "entries", SERVER_NAME)
_ACCESS = Switch((*_ENTRY, "hooks", "allowConversationAccess"), True)
_OFF_IF_FALSE: list[Keys] = [
    ("plugins", "enabled"),
    (*_ENTRY, "enabled"),
    _ACCESS.keys,
    (*_ENTRY, "hooks", "allowPromptInjection"),
    ("mcp", "servers", SERVER_NAME, "enabled"),
]
_LAUNCH = "\nconst LAUNCH = "
_DESCRIPTION = "Memory shared with your coding agents, from "


def _config(machine: Machine) -> Path:
    return named_path(machine, "OPENCLAW_CONFIG_PATH", state_folder(machine) / "openclaw.json")


def installed(machine: Machine) -> bool:
    return state_folder(machine).is_dir() or on_path(machine, "openclaw")


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    program, *arguments = launcher.words("hook", NAME)
    launch = {
        "program": program,
        "args": arguments,
        "env": dict(launcher.env),
        "timeout": HOOK_SECONDS * 1000,
    }
    template = Path(__file__).with_name("plugin.mjs").read_text(encoding="utf-8")
    manifest = {
        "id": SERVER_NAME,
        "name": "Backstory",
        "description": _DESCRIPTION + program,
        "activation": {"onStartup": True},
        "configSchema": {"type": "object", "additionalProperties": False},
    }
    folder = state_folder(machine) / "extensions" / SERVER_NAME
    server = replace(stdio_server(launcher, "servers"), within=("mcp",))
    # The config comes last, since a running gateway loads the plugin as soon as that changes.
    return [
        Plugin(
            folder / "index.mjs", template.replace(_LAUNCH + "{}", _LAUNCH + json.dumps(launch)), _launched
        ),
        Plugin(folder / "openclaw.plugin.json", json.dumps(manifest, indent=2) + "\n", _described),
        Config(_config(machine), [server, _ACCESS], json5=True),
    ]


def _launched(plugin: str) -> str | None:
    return text_at(mapping(plugin.partition(_LAUNCH)[2].partition("\n")[0].rstrip(";\r")), "program") or None


def _described(manifest: str) -> str | None:
    return text_at(mapping(manifest), "description").partition(_DESCRIPTION)[2] or None


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    path = _config(machine)
    config = documents(path)
    cures = [
        f"Set {'.'.join(map(str, keys))} to true" for keys in _OFF_IF_FALSE if value_at(config, keys) is False
    ]
    allowed, denied = (value_at(config, ("plugins", name)) for name in ("allow", "deny"))
    if isinstance(allowed, list) and allowed and SERVER_NAME not in allowed:
        cures.append(f'Add "{SERVER_NAME}" to plugins.allow')
    if isinstance(denied, list) and SERVER_NAME in denied:
        cures.append(f'Take "{SERVER_NAME}" out of plugins.deny')
    return [
        Finding(
            NAME, "enabled", False, "A setting keeps Backstory's plugin or server off.", f"{cure} in {path}."
        )
        for cure in cures
    ]
