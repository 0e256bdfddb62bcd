"""The Claude Code plugin's files, and how it and setup get along."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from backstory.clients.base import Machine
from backstory.clients.claude_code.plugin import PLUGIN_ID, is_enabled, setup_has_server
from backstory.clients.launcher import Launcher
from backstory.hook.giving_way import is_left_to_setup
from backstory.local.setup import apply, plan_setup, plan_undo
from backstory.local.wiring_check import check
from backstory.version import __version__
from tests.residents import payload

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "plugin"
SHELLS = {
    "sh": ["sh", "-c", "{}"],
    # PowerShell has an exec everywhere but on Windows.
    "pwsh": ["pwsh", "-NoProfile", "-NonInteractive", "-Command", "Remove-Item function:exec; {}"],
}

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the stand-in program is a shell script")


def content(path):
    return json.loads(path.read_bytes())


def write(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")


def faults(machine):
    return [finding.subject for finding in check(machine) if not finding.ok]


@pytest.fixture
def program(home):
    """It repeats what it is given, and exits with the code that would block a prompt."""
    path = home / "my tools/backstory"
    path.parent.mkdir()
    path.write_text('#!/bin/sh\necho "$@"; cat; exit 2\n', encoding="utf-8")
    path.chmod(0o755)
    return path


@pytest.fixture
def machine(home, program, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(home / ".claude/settings.json", {"enabledPlugins": {PLUGIN_ID: True}})
    return Machine(home, {"PATH": str(program.parent)})


@pytest.fixture
def wired(machine, program):
    assert apply(plan_setup(machine, Launcher((str(program),), home="/data"))) == []
    return machine


@pytest.fixture(params=SHELLS)
def run_hook(request, home, program):
    shell, *arguments = SHELLS[request.param]
    if not (shell := shutil.which(shell)):
        pytest.skip(f"{request.param} is not installed")
    env = os.environ | {
        "PATH": f"{program.parent}:/usr/bin:/bin",
        "CLAUDE_PLUGIN_ROOT": str(shutil.copytree(PLUGIN, home / "the plugin")),
        "CLAUDE_PLUGIN_DATA": str(home / "its data"),
        "POWERSHELL_TELEMETRY_OPTOUT": "1",
        "POWERSHELL_UPDATECHECK": "Off",
    }

    def run(group):
        [handler] = content(PLUGIN / "hooks/hooks.json")["hooks"]["SessionStart"][group]["hooks"]
        line = handler["command"].replace("${CLAUDE_PLUGIN_ROOT}", env["CLAUDE_PLUGIN_ROOT"])
        command = [shell, *(word.format(line) for word in arguments)]
        return subprocess.run(command, input="{}", env=env, capture_output=True, text=True, check=True).stdout

    return run


def test_it_has_the_hooks_and_the_server_that_setup_wires(machine):
    apply(plan_setup(machine, Launcher(("backstory",))))
    by_setup = json.dumps(content(machine.home / ".claude/settings.json")["hooks"])
    hooks = content(PLUGIN / "hooks/hooks.json")["hooks"]

    assert "notice.sh" in json.dumps(hooks["SessionStart"].pop())
    assert hooks == json.loads(by_setup.replace(" || true", " --plugin; exit 0"))
    [(name, server)] = content(machine.home / ".claude.json")["mcpServers"].items()
    expected = {name: {"command": server["command"], "args": [*server["args"], "--plugin"]}}
    assert content(PLUGIN / ".mcp.json")["mcpServers"] == expected


def test_its_version_and_licence_are_the_packages_and_its_id_is_the_one_we_look_for():
    manifest = content(PLUGIN / ".claude-plugin/plugin.json")
    marketplace = content(ROOT / ".claude-plugin/marketplace.json")

    assert manifest["version"] == __version__
    assert f"{manifest['name']}@{marketplace['name']}" == PLUGIN_ID
    assert (PLUGIN / "LICENSE").read_bytes() == (ROOT / "LICENSE").read_bytes()


def test_the_dream_skill_is_the_persons_to_start_and_is_not_allowed_to_apply():
    front = yaml.safe_load((PLUGIN / "skills/dream/SKILL.md").read_text(encoding="utf-8").split("---")[1])

    assert front["disable-model-invocation"] is True
    assert re.findall(r"\((.*?)\)", front["allowed-tools"]) == ["backstory dream", "backstory dream show *"]


def test_a_hook_passes_its_input_on_and_blocks_nobody(run_hook, program):
    assert run_hook(0).split() == ["hook", "claude-code", "--plugin", "{}"]
    program.unlink()
    assert run_hook(0) == ""


def test_each_loss_of_the_program_is_told_once(run_hook, program):
    away = program.rename(program.with_name("away"))
    assert "uv tool install ." in json.loads(run_hook(1))["systemMessage"]
    assert run_hook(1) == ""
    away.rename(program)
    assert run_hook(1) == ""
    program.unlink()
    assert "not on PATH" in run_hook(1)


def test_it_gives_way_only_to_an_entry_that_is_there_and_can_run(wired, program):
    settings = content(wired.home / ".claude/settings.json")
    del settings["hooks"]["Stop"]
    write(wired.home / ".claude/settings.json", settings)

    assert setup_has_server(wired)
    assert is_left_to_setup(payload("SessionStart"))
    assert not is_left_to_setup(payload("Stop"))
    assert faults(wired) == []

    program.unlink()
    assert not setup_has_server(wired)
    assert not is_left_to_setup(payload("SessionStart"))
    assert faults(wired) == ["hooks", "program"]


def test_it_gives_way_to_the_line_that_setup_writes_on_windows(home, machine, program):
    apply(plan_setup(Machine(home, platform="win32"), Launcher((str(program),))))

    assert "powershell" in (home / ".claude/settings.json").read_text(encoding="utf-8")
    assert is_left_to_setup(payload("SessionStart"))


def test_it_takes_over_after_an_undo(wired):
    apply(plan_undo(wired))

    assert not setup_has_server(wired)
    assert not is_left_to_setup(payload("SessionStart"))
    assert faults(wired) == []


def test_alone_it_is_broken_only_without_the_program(machine, program):
    assert faults(machine) == []
    program.unlink()
    assert faults(machine) == ["program"]


def test_a_projects_settings_count_before_the_users(machine):
    write(Path(".claude/settings.json"), {"enabledPlugins": {PLUGIN_ID: False}})
    assert faults(machine) == ["mcp", "hooks"]
    write(Path(".claude/settings.local.json"), {"enabledPlugins": {PLUGIN_ID: True}})
    assert faults(machine) == []


@pytest.mark.parametrize("text", ["", "[]", '{"cut', '{"enabledPlugins": {"backstory@other": true}}'])
def test_other_settings_do_not_enable_it(machine, text):
    (machine.home / ".claude/settings.json").write_text(text, encoding="utf-8")

    assert not is_enabled(machine)
