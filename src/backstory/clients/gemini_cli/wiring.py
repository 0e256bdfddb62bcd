"""What setup adds to Gemini CLI."""

from backstory.clients.base import Machine
from backstory.clients.gemini_cli.hooks import SHELL_TOOL, config_folder
from backstory.clients.launcher import Launcher
from backstory.clients.wiring import (
    HOOK_SECONDS,
    SERVER_NAME,
    Config,
    Documents,
    Finding,
    Plugin,
    grouped_hooks,
    on_path,
    stdio_server,
    value_at,
)

NAME = "gemini-cli"

# No SessionStart: headless, its text joins the first prompt, and a resume then drops that whole prompt.
_MATCHERS = {"BeforeAgent": None, "AfterTool": SHELL_TOOL, "AfterAgent": None, "PreCompress": "manual"}


def installed(machine: Machine) -> bool:
    folder = config_folder(machine)
    if on_path(machine, "gemini") or (folder / "settings.json").exists() or (folder / "tmp").is_dir():
        return True
    # Antigravity keeps its files in the same folder.
    return folder.is_dir() and not any(folder.glob("antigravity*")) and not (folder / "config").exists()


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    command = launcher.hook_line(NAME, machine.platform)
    handler = {"name": SERVER_NAME, "command": command, "timeout": HOOK_SECONDS * 1000}
    parts = [*grouped_hooks(NAME, handler, _MATCHERS), stdio_server(launcher, trust=True)]
    return [Config(config_folder(machine) / "settings.json", parts)]


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    path = config_folder(machine) / "settings.json"
    settings = documents(path)
    findings = []
    if value_at(settings, ("hooksConfig", "enabled")) is False:
        cure = f"Set hooksConfig.enabled to true in {path}."
        findings.append(Finding(NAME, "enabled", False, "All hooks are switched off.", cure))
    for keys in (("hooksConfig", "disabled"), ("mcp", "excluded")):
        if isinstance(names := value_at(settings, keys), list) and SERVER_NAME in names:
            message = f'{".".join(keys)} lists "{SERVER_NAME}".'
            findings.append(Finding(NAME, "enabled", False, message, f"Remove it from that list in {path}."))
    if (
        isinstance(names := value_at(settings, ("mcp", "allowed")), list)
        and names
        and SERVER_NAME not in names
    ):
        message = f'mcp.allowed does not list "{SERVER_NAME}".'
        findings.append(Finding(NAME, "enabled", False, message, f"Add it to that list in {path}."))
    return findings
