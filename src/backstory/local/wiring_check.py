"""Whether each installed client can reach Backstory, for `doctor` and the end of `setup`."""

import shutil
from pathlib import Path

from backstory.clients.base import Json, Machine
from backstory.clients.launcher import ANY_LAUNCHER
from backstory.clients.wiring import (
    Client,
    Config,
    Finding,
    Hook,
    Permission,
    Plugin,
    Server,
    Switch,
    value_at,
)
from backstory.local.configs import files, parts
from backstory.local.setup import installed_clients
from backstory.model.errors import InputError

PLUGIN_PROGRAM = "backstory"
_RUN_SETUP = "Run `backstory setup`."


def check(machine: Machine) -> list[Finding]:
    return [finding for client in installed_clients(machine) for finding in _check(machine, client)]


def _check(machine: Machine, client: Client) -> list[Finding]:
    documents: dict[Path, Json] = {}
    servers: dict[str, str | None] = {}
    hooks: dict[str, str | None] = {}
    findings = []
    for file in client.files(machine, ANY_LAUNCHER):
        try:
            text = files.body(files.read(file.path))
            if isinstance(file, Plugin):
                hooks[str(file.path)] = file.program(text)
                continue
            document = documents[file.path] = parts.content(file, text)
        except InputError as error:
            cure = "Fix the file, then run `backstory setup`."
            return [Finding(client.name, "config", False, f"{file.path}: {error}.", cure)]
        for part in file.parts if file.wanted else []:
            if isinstance(part, Server):
                servers[str(file.path)] = _program(part, document)
            elif isinstance(part, Hook):
                hooks[part.event] = _program(part, document)
            elif isinstance(part, Switch):
                if part.is_unset(document):
                    hooks[f"{'.'.join(map(str, part.keys))} in {file.path}"] = None
            elif not part.find(document):
                findings.append(_not_allowed(client, file, part))

    has_plugin = client.has_our_plugin(machine)
    if has_plugin and not any([*servers.values(), *hooks.values()]):
        return [*_plugin_alone(machine, client), *client.obstacles(machine, documents.__getitem__)]
    if has_plugin and _plugins_program(machine):
        # The plugin stands in for an entry that is missing.
        findings = findings if any(servers.values()) else []
        servers = {place: program or PLUGIN_PROGRAM for place, program in servers.items()}
        hooks = {place: program or PLUGIN_PROGRAM for place, program in hooks.items()}

    if missing := [place for place, program in servers.items() if program is None]:
        message = f"The MCP server is not in {', '.join(missing)}."
        findings = [Finding(client.name, "mcp", False, message, _RUN_SETUP)]
    elif servers and not findings:
        findings = [Finding(client.name, "mcp", True, "The MCP server is registered.")]
    if missing := [place for place, program in hooks.items() if program is None]:
        message = f"Hooks are missing: {', '.join(missing)}."
        findings.append(Finding(client.name, "hooks", False, message, _RUN_SETUP))
    elif hooks:
        findings.append(Finding(client.name, "hooks", True, "The hooks are registered."))
    for program in sorted({program for program in [*servers.values(), *hooks.values()] if program}):
        if shutil.which(program, path=machine.env.get("PATH", "")):
            findings.append(Finding(client.name, "program", True, f"It runs {program}."))
        else:
            message = f"It runs {program}, which is gone or cannot be run."
            findings.append(Finding(client.name, "program", False, message, _RUN_SETUP))
    if has_plugin:
        message = "The plugin is enabled too. It adds its skills, and gives way to setup's hooks and server."
        findings.append(Finding(client.name, "plugin", True, message))
    return findings + client.obstacles(machine, documents.__getitem__)


def _plugin_alone(machine: Machine, client: Client) -> list[Finding]:
    enabled = Finding(client.name, "plugin", True, "The plugin brings the hooks and the MCP server.")
    if program := _plugins_program(machine):
        return [enabled, Finding(client.name, "program", True, f"It runs {program}.")]
    message = f"The plugin runs `{PLUGIN_PROGRAM}`, which is not on PATH."
    cure = "Put it on PATH, or run `backstory setup`, which names it by its full path."
    return [enabled, Finding(client.name, "program", False, message, cure)]


def _plugins_program(machine: Machine) -> str | None:
    return shutil.which(PLUGIN_PROGRAM, path=machine.env.get("PATH", ""))


def _program(part: Server | Hook, document: Json) -> str | None:
    return next((part.program(value_at(document, keys)) for keys in part.find(document)), None)


def _not_allowed(client: Client, file: Config, part: Permission) -> Finding:
    message = f'Each use of the MCP tools needs your approval: {file.path} does not allow "{part.value}".'
    return Finding(client.name, "mcp", False, message, _RUN_SETUP)
