import os
import sys
from pathlib import Path

import pytest

from backstory.repositories.places import locate

if sys.platform != "linux":
    pytest.skip("the caps are Linux's", allow_module_level=True)

from faults.limits import CASES

# The others are refused by tests of their own, or need the caps to be safe.
QUICK = ("a note", "a project's name", "the spec's dotted key", "the settings", "the settings' nesting")
BY_NAME = {case.name: case for case in CASES}


@pytest.mark.parametrize("name", [*QUICK, "a baseline", "a vault's index", "a Gemini CLI chat"])
def test_input_past_a_limit_is_refused_with_the_limits_name(name, placed_home, home):
    assert BY_NAME[name].says in BY_NAME[name].said(home)


def test_the_page_of_limits_has_each_figure_that_a_refusal_names():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text(encoding="utf-8")
    assert [case.name for case in CASES if case.says[0].isdigit() and case.says not in page] == []


def test_a_repository_whose_files_never_end_is_still_located(tmp_path):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").write_text("ref: refs/heads/main\n", encoding="utf-8")
    os.mkfifo(tmp_path / ".git/config")

    assert locate(str(tmp_path)).branch == "main"
