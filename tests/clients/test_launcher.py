import random
import subprocess
import sys

import pytest

from backstory.clients.launcher import Launcher, program_of_hook
from backstory.model.errors import InputError


@pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
def test_any_path_survives_the_shell_and_a_missing_program_exits_0(tmp_path):
    rng = random.Random(1)
    for index in range(30):
        odd = "".join(rng.choices(" '\"$`\\;&|*=#~(ż\n", k=6))
        program = tmp_path / f"{index}{odd}" / "backstory"
        program.parent.mkdir()
        program.write_text('#!/bin/sh\nprintf "%s:" "$HF_HOME" "$@"', encoding="utf-8")
        program.chmod(0o755)
        line = Launcher((str(program),), home=odd, env={"HF_HOME": odd}).hook_line("codex", "linux")

        assert subprocess.check_output(["sh", "-c", line]).decode() == f"{odd}:hook:codex:--home:{odd}:"
        assert program_of_hook(line, "codex") == str(program)
        program.unlink()
        assert subprocess.run(["sh", "-c", line], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("program", "line"),
    [
        (r"C:\Tools\backstory.exe", "C:/Tools/backstory.exe hook codex"),
        (
            r"C:\O'Neil Jo\backstory.exe",
            "powershell -NoProfile -Command \"& 'C:/O''Neil Jo/backstory.exe' 'hook' 'codex'; exit 0\"",
        ),
    ],
)
def test_a_windows_line_suits_every_windows_shell(program, line):
    assert Launcher((program,)).hook_line("codex", "win32") == line
    assert program_of_hook(line, "codex") == program.replace("\\", "/")


def test_a_windows_path_that_a_shell_would_expand_is_refused():
    with pytest.raises(InputError, match="Move it"):
        Launcher((r"C:\$work\backstory.exe",)).hook_line("codex", "win32")


@pytest.mark.parametrize(
    "line",
    ["backstory hook cursor", "my-backstory hook codex", "x && backstory hook codex", "'open", "", None],
)
def test_other_commands_are_not_ours(line):
    assert program_of_hook(line, "codex") is None


def test_the_launcher_carries_only_the_folders_that_were_moved(monkeypatch, home):
    assert Launcher.current().home == str(home / "backstory")
    for name in ("BACKSTORY_HOME", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name)
    monkeypatch.setenv("HF_HOME", "~/models")

    assert Launcher.current().home is None
    assert Launcher.current().env == {"HF_HOME": str(home / "models")}


def test_without_a_console_script_the_interpreter_runs_the_module(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr("sysconfig.get_path", lambda name: str(tmp_path))

    launcher = Launcher.current()

    assert launcher.program == (sys.executable, "-P", "-m", "backstory")
    assert program_of_hook(launcher.hook_line("codex", "linux"), "codex") == sys.executable
