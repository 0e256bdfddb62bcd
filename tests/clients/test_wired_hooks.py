"""What a client's hooks may cost it, and what setup leaves alone."""

import pytest

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.registry import CLIENTS
from backstory.clients.wiring import Config, Hook, Permission, Server

LAUNCHER = Launcher(("/opt/backstory",))
each_client = pytest.mark.parametrize("name", ["claude-code", "codex", "gemini-cli", "cursor"])


def parts_of(name, home):
    files = CLIENTS[name].files(Machine(home, platform="linux"), LAUNCHER)
    return [part for file in files if isinstance(file, Config) for part in file.parts]


@each_client
def test_hooks_are_few_have_a_timeout_and_follow_no_tool_but_the_shell(name, home):
    hooks = [part for part in parts_of(name, home) if isinstance(part, Hook)]

    assert 0 < len(hooks) <= 6
    for hook in hooks:
        assert hook.value.get("timeout")
        if "tool" in hook.event.lower():
            assert (hook.group or hook.value).get("matcher") in ("Bash", "Shell", "run_shell_command")


@each_client
def test_setup_changes_no_setting_of_a_clients_own_and_no_file_of_a_repository(
    name, home, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    files = CLIENTS[name].files(Machine(home, platform="linux"), LAUNCHER)

    assert all(file.path.absolute().is_relative_to(home) for file in files)
    assert not any(file.required.keys() - {"version"} for file in files)
    assert {type(part) for part in parts_of(name, home)} <= {Hook, Server, Permission}
