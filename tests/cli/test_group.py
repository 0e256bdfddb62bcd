import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from backstory import __version__
from backstory.cli.group import COMMANDS
from tests.cli.programs import in_a_pipe


def test_help_names_every_command_and_imports_none():
    code = "import sys, backstory.cli\ntry: backstory.cli.main()\nfinally: print(*sys.modules)"
    ran = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True, text=True, check=True)
    *help, modules = ran.stdout.splitlines()

    assert set(COMMANDS) <= {line.split()[0] for line in help if line}
    assert not {"rich", "pydantic", "sqlalchemy", "numpy", "backstory.cli.search"} & set(modules.split())


def test_the_reference_is_current():
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts/command_reference.py"))
    page = script["PAGE"].read_text(encoding="utf-8")
    assert page == script["reference"](), "Run `python scripts/command_reference.py`."


def test_every_setting_is_documented():
    from backstory.settings import Embedding, Settings

    page = (Path(__file__).parents[2] / "docs/settings.md").read_text(encoding="utf-8")
    names = [*Settings.model_fields, *Embedding.model_fields]
    assert [name for name in names if f"`{name}`" not in page and f"`[{name}]`" not in page] == []


def test_version(run):
    assert run("--version").out == f"backstory {__version__}\n"


def test_a_mistyped_command_gets_the_nearest(run):
    ran = run("serch", "x")
    assert ran.status == 2
    assert "Did you mean 'search'?" in ran.err


def test_an_error_is_a_message_on_stderr_alone(run):
    ran = run("show", "n-nothing", "--json")
    assert (ran.status, ran.out) == (1, "")
    assert ran.err.startswith("Error: No note, turn or session has the id 'n-nothing'.")


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_a_completion_script_calls_back_for_its_shell(run, shell):
    assert f"_BACKSTORY_COMPLETE={shell}_complete" in run("completion", shell).out


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("backstory se", ["setup", "search", "sessions", "serve"]),
        ("backstory search --on", ["--only-project"]),
        ("backstory remember --kind de", ["decision"]),
    ],
)
def test_completion(line, offered):
    ran = in_a_pipe(_BACKSTORY_COMPLETE="bash_complete", COMP_WORDS=line, COMP_CWORD=str(line.count(" ")))
    assert ran.stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize(
    ("words", "advice", "value"),
    [
        (["search", "anything"], "backstory setup", []),
        (["sessions"], "backstory setup", []),
        (["notes"], "backstory remember", []),
        (["last"], "backstory doctor", []),
        (["brief"], "backstory sessions", {"text": "", "reasons": {}, "left_out": {}, "tokens": 0}),
    ],
)
@pytest.mark.usefixtures("no_resident")
def test_an_empty_store_says_what_to_do(run, words, advice, value):
    ran = run(*words)
    assert (ran.status, ran.out) == (0, "")
    assert advice in ran.err
    assert run(*words, "--json").json == value


def test_options_before_a_subcommand_count_as_its_own(run):
    run("remember", "Deploys go to Fly.io", "--project", "shop")
    assert run("projects", "--json", "rename", "shop", "till").json["name"] == "till"
    assert run("skills", "--json", "diff").json == []
    assert run("tasks", "--agent", "planner", "add", "Ship", "--json").json["agent"] == "planner"


def test_no_summary_of_a_subcommand_is_cut_short(run):
    lines = [
        line for name in COMMANDS for line in run(name, "--help").out.partition("Commands:")[2].split("\n")
    ]
    assert len(lines) > len(COMMANDS)
    assert [line for line in lines if line.endswith("...")] == []
