import json
import os
import subprocess
import sys

import pytest

from faults import day, homes, offline


def test_an_odd_home_works_on_a_cp1252_console_and_opens_no_connection(tmp_path):
    offline.fetch_default_models()
    console = {"PYTHONIOENCODING": "cp1252"}
    if offline.can_watch():
        seen = offline.watch_day(tmp_path, "--short", "PYTHONIOENCODING=cp1252")
        assert (seen.ports, seen.local_connections > 0) == ([], True)
    else:
        assert day.live(tmp_path, console, short=True).used >= {"setup", "hook", "mcp", "vault"}


@pytest.mark.skipif(not os.path.exists("/usr/share/i18n/locales/de_DE"), reason="no locale to compile")  # noqa: PTH110
def test_another_locale_changes_neither_paths_nor_typed_text(home, placed_home):
    data = placed_home.rename(home / "données")
    env = os.environ | homes.western_locale(home) | {"BACKSTORY_HOME": str(data)}

    def printed(*words):
        program = [sys.executable, "-m", "backstory"]
        return subprocess.run([*program, *words, "--json"], env=env, capture_output=True, check=True).stdout

    assert str(data).encode() in printed("stores")
    assert json.loads(printed("tasks", "add", "Crêpes".encode("cp1252")))["text"] == "Crêpes"
