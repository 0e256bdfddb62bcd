"""What setup adds to Hermes Agent: a memory provider, and the setting that chooses it."""

import ast
import re
from pathlib import Path

from backstory.clients.base import Machine
from backstory.clients.hermes.hooks import homes
from backstory.clients.launcher import Launcher, home_in, program_of
from backstory.clients.wiring import Config, Documents, Finding, Plugin, Switch, value_at

NAME = "hermes"

_CHOICE = Switch(("memory", "provider"), "backstory")
# Read as text, since it can be imported only inside Hermes.
_PROVIDER = Path(__file__).parents[2] / "integrations/hermes.py"
_LAUNCH = re.compile(r"^LAUNCH: _Json = (.*)", re.MULTILINE)


def installed(machine: Machine) -> bool:
    # Not by its program, since other things are called hermes too.
    return any((homes(machine)[0] / name).exists() for name in ("config.yaml", "state.db", "SOUL.md"))


def files(machine: Machine, launcher: Launcher) -> list[Config | Plugin]:
    launch = {"hook": launcher.words("hook", NAME), "mcp": launcher.words("mcp"), "env": dict(launcher.env)}
    provider = _LAUNCH.sub(lambda _: f"LAUNCH: _Json = {launch!a}", _PROVIDER.read_text(encoding="utf-8"))
    return [
        file
        for home in homes(machine)
        for file in (
            Plugin(home / "plugins/backstory/__init__.py", provider, _program, _store),
            Config(home / "config.yaml", [_CHOICE]),
        )
    ]


def _hook_words(provider: str) -> list[str]:
    try:
        return (
            list(map(str, ast.literal_eval(found[1])["hook"])) if (found := _LAUNCH.search(provider)) else []
        )
    except (SyntaxError, ValueError, LookupError, TypeError):
        return []


def _program(provider: str) -> str | None:
    return program_of(_hook_words(provider), "hook", NAME)


def _store(provider: str) -> str | None:
    return home_in(_hook_words(provider))


def obstacles(machine: Machine, documents: Documents) -> list[Finding]:
    findings = []
    for config in (home / "config.yaml" for home in homes(machine)):
        if not (_CHOICE.is_unset(document := documents(config)) or _CHOICE.find(document)):
            message = (
                f'Hermes takes one memory provider, and yours is "{value_at(document, _CHOICE.keys)}". '
                "Its history is captured, but it gets no brief, recall or tools."
            )
            cure = f"To switch, set memory.provider to backstory in {config}."
            findings.append(Finding(NAME, "approval", False, message, cure))
    return findings
