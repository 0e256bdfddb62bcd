"""What setup adds to Codex."""

import hashlib
import json
import re
from pathlib import Path

from backstory.clients.base import Json, Machine
from backstory.clients.codex.hooks import MOMENTS, config_folder
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import (
    HOOK_SECONDS,
    SERVER_NAME,
    Config,
    Documents,
    Finding,
    Hook,
    Keys,
    Plugin,
    grouped_hooks,
    on_path,
    stdio_server,
    value_at,
)

NAME = "codex"


def installed(machine: Machine) -> bool:
    return config_folder(machine).is_dir() or on_path(machine, "codex")


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    handler = {"command": launcher.hook_line(NAME, machine.platform), "timeout": HOOK_SECONDS}
    hooks = grouped_hooks(NAME, handler, dict.fromkeys(MOMENTS) | {"PostToolUse": "Bash"})
    server = stdio_server(launcher, "mcp_servers", default_tools_approval_mode="approve")
    folder = config_folder(machine)
    return [Config(folder / "hooks.json", hooks), Config(folder / "config.toml", [server])]


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    config_file, hooks_file = config_folder(machine) / "config.toml", config_folder(machine) / "hooks.json"
    config, hooks = documents(config_file), documents(hooks_file)
    findings = []
    for keys in (("features", "hooks"), ("mcp_servers", SERVER_NAME, "enabled")):
        if value_at(config, keys) is False:
            cure = f"Remove that line from {config_file}."
            findings.append(Finding(NAME, "enabled", False, f"{'.'.join(keys)} is false.", cure))
    places = [keys for event in MOMENTS for keys in Hook(NAME, event, {}, {}).find(hooks)]
    if waiting := [str(keys[1]) for keys in places if not _approved(config, hooks_file, hooks, keys)]:
        message = f"Codex runs no hook until you approve it. Waiting: {', '.join(waiting)}."
        cure = 'Start `codex` and trust the Backstory hooks under "Hooks need review", or in /hooks.'
        findings.append(Finding(NAME, "approval", False, message, cure))
    elif places:
        findings.append(Finding(NAME, "approval", True, "The hooks are approved."))
    return findings


def _approved(config: Json, hooks_file: Path, hooks: Json, keys: Keys) -> bool:
    """Codex ties an approval to the hook's position and to a hash of its definition."""
    _, event, group, _, handler = keys
    label = re.sub(r"(?<=.)(?=[A-Z])", "_", str(event)).lower()
    definition = {"event_name": label, "hooks": [{"async": False, **value_at(hooks, keys)}]}
    if matcher := value_at(hooks, (*keys[:3], "matcher")):
        definition["matcher"] = matcher
    canonical = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    expected = f"sha256:{hashlib.sha256(canonical.encode(errors='replace')).hexdigest()}"
    states = [
        value_at(config, ("hooks", "state", f"{folder / hooks_file.name}:{label}:{group}:{handler}"))
        for folder in (hooks_file.parent, hooks_file.parent.resolve())
    ]
    return any(
        value_at(state, ("trusted_hash",)) == expected and value_at(state, ("enabled",)) is not False
        for state in states
    )
