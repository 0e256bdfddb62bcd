import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from backstory.model.extras import extra_command, install_command

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))["project"]


@pytest.mark.parametrize("extra", sorted(PROJECT["optional-dependencies"].keys() - {"all", "dev", "fuzz"}))
def test_the_command_names_the_extras_own_package_and_this_python(extra):
    words = shlex.split(extra_command(extra))

    assert words[-1:] == [line.partition(">=")[0] for line in PROJECT["optional-dependencies"][extra]]
    assert sys.executable in words


@pytest.mark.parametrize(
    ("pip", "expected"),
    [
        (True, "'/my tools/python' -m pip install 'a[b]'"),
        (None, "uv pip install --python '/my tools/python' 'a[b]'"),
    ],
)
def test_an_environment_without_pip_is_uvs(pip, expected, monkeypatch):
    monkeypatch.setattr("backstory.model.extras.find_spec", lambda name: pip)
    monkeypatch.setattr(sys, "executable", "/my tools/python")
    assert install_command("a[b]") == expected
