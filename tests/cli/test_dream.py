import json
import os

import pytest

from backstory import Memory
from backstory.dream import steps
from backstory.local.resident import start_resident
from backstory.model.changes import Change
from backstory.model.dreams import DreamStatus
from tests.dream.engine import add, edit, proposing
from tests.dream.language.conftest import model  # noqa: F401
from tests.dream.language.scripted import NOTHING, decision, failing, saying
from tests.dream.worklog import bad, ok, work
from tests.residents import eventually
from tests.turns import bytes_on_disk, turn


@pytest.fixture
def lesson(transport):
    work(transport, bad("pytest", "bash: pytest: command not found", 127), ok("uv run pytest", "3 passed"))


@pytest.fixture
def script(monkeypatch):
    return lambda *changes: monkeypatch.setattr(steps, "in_order", lambda _: [proposing(*changes)])


def settings(home, text):
    (home / "backstory/settings.toml").write_text(text, encoding="utf-8")


def test_it_shows_a_diff_and_applies_it_later(run, lesson, memory):
    shown = run("dream", "--steer", "tests only")

    for part in ("+ add lesson", "uv run pytest", "Why: ", "Evidence: t-", "Steered: tests only"):
        assert part in shown.out
    assert "just logged" in shown.err
    assert memory.notes() == []
    assert "waiting: `backstory dream show d-" in run("review").out
    assert run("dream", "apply", "1").status == 0
    assert [note.kind for note in memory.notes()] == ["lesson"]
    assert run("dream", "--apply", "--json").json["changes"] == []
    assert run("dream", "undo", "--json").json["counts"]["undone"] == 1
    assert "1 undone" in run("dream", "list").out
    assert memory.notes() == []


def test_sessions_and_projects_can_be_chosen(run, memory):
    for name in "abc":
        memory.record([turn("Hello", session=name)], project=name)

    def read(*words):
        return run("dream", "--json", *words).json["sessions"]

    assert read("--session", "a") == read("--session", "a") == read("--project", "b") == read() == 1
    assert (read(), read("--again")) == (0, 3)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--session", "nope"], "There is no session 'nope'"),
        (["--model", "big"], "No language model is turned on"),
        (["--unattended", "--apply"], "takes no choice"),
        (["--json", "list"], "after it"),
        (["apply"], "No dream has waiting changes"),
        (["show", "8-5"], "no range"),
        (["--into", ".."], "not an empty folder"),
        (["--into", f"{__file__}/new"], "cannot be made"),
    ],
)
def test_bad_input_names_its_cause(run, words, complaint):
    ran = run("dream", *words)
    assert ran.status > 0
    assert complaint in ran.err


def test_into_leaves_the_first_store_untouched(run, lesson, tmp_path, home):
    def files():
        found = (home / "backstory").rglob("*")
        return {
            path: path.read_bytes() for path in found if path.is_file() and not path.name.endswith("-shm")
        }

    before = files()
    assert run("dream", "--into", tmp_path / "new").status == 0
    assert files() == before
    with Memory.open(tmp_path / "new") as new:
        assert [note.kind for note in new.notes()] == ["lesson"]


def test_notes_that_a_policy_holds_for_review_are_told_as_such(run, script, memory, tmp_path):
    (tmp_path / "backstory.toml").write_text('policy = "review"', encoding="utf-8")
    script(add("Builds need Go"))

    shown = run("dream", "--apply")

    assert "+ propose fact" in shown.out
    assert "1 proposed note will take effect only after" in shown.err
    assert len(memory.notes(pending=True)) == 1


def test_text_in_the_diff_is_no_terminal_control(run, script):
    script(add("Red \x1b[31m [bold]text"))
    assert "+ Red \\x1b[31m [bold]text" in run("dream").out


@pytest.mark.parametrize("harm", [None, "archive", "rewrite"])
@pytest.mark.parametrize("listed", [False, True])
def test_unattended_it_applies_only_what_does_no_harm(run, script, memory, home, harm, listed):
    note = memory.remember("Deploys go to the Frankfurt cluster through Argo", author="agent")
    if listed:
        question = {"text": "where do deploys go?", "answer_contains": ["Frankfurt"]}
        (home / "backstory/questions.jsonl").write_text(json.dumps(question), encoding="utf-8")
        settings(home, '[dream]\nquestions = "questions.jsonl"')
    harmful = {None: [], "archive": [Change("archive", note.id, "Old.")], "rewrite": [edit(note, "Hello")]}
    script(add("Builds need Go"), *harmful[harm])

    found = run("dream", "--unattended", "--json").json

    assert found["recall"] == {
        "source": "your questions" if listed else "the store",
        "questions": 1,
        "before": 1,
        "after": 0 if harm else 1,
    }
    assert found["counts"] == ({"waiting": 2} if harm else {"applied": 1})
    assert len(memory.notes()) == (1 if harm else 2)
    assert os.listdir(home / "backstory/dream-trials") == []  # noqa: PTH208


def test_an_unattended_failure_is_told(run, memory, home):
    settings(home, '[dream]\nquestions = "gone.jsonl"')

    assert "gone.jsonl" in run("dream", "--unattended").err
    assert "the last unattended run failed in dream" in run("dream", "list").out


def test_the_idle_resident_gives_way_and_dreams_once(run, lesson, memory, transport, home, model):  # noqa: F811
    memory.record([turn("Please add an index on the customer column.")], project="shop")
    lines = f'[language_model]\nprovider = "openai"\nmodel = "small"\nurl = "{model.settings().url}"'
    settings(home, f"[dream]\nquiet_seconds = 2\n{lines}")
    answering, model.script = model.script, model.stall
    start_resident()
    eventually(lambda: model.requests)
    model.script = answering

    assert run("search", "index").status == 0

    assert eventually(lambda: transport.call("dream_status", DreamStatus).check_up).faults == ()
    assert "lesson" in [note.kind for note in memory.notes()]
    assert [one.ending for one in memory.dreams()] == ["finished", "cancelled"]


def test_a_failing_model_loses_no_work(run, memory, transport, home, model, monkeypatch):  # noqa: F811
    said = "We store the quokkazebra invoices in Postgres rather than MySQL."
    memory.record([turn(said), turn("And please add an index on the customer column.")], project="shop")
    settings(home, f'[language_model]\nprovider = "openai"\nmodel = "small"\nurl = "{model.settings().url}"')
    model.script = failing(401)
    with monkeypatch.context() as terminal:
        terminal.setattr("backstory.cli.dream.can_ask", lambda: True)
        assert "tokens in" in run("dream", stdin=b"n\n").err
        assert model.requests == []

    assert run("dream", "--apply", "--json").json["postponed"] == 1
    assert transport.call("dream_status", DreamStatus).notice.startswith("1 session waits for the next dream")

    model.script = lambda text: saying(NOTHING | {"decisions": [decision(said), decision("Nobody said it.")]})
    found = run("dream", "--apply", "--json", "--model", "big", "--steer", "Only databases").json
    assert (found["postponed"], found["model"], model.requests[-1]["model"]) == (0, "big", "big")
    assert "Only databases" in json.dumps(model.requests[-1])
    assert found["tokens"] > 0
    assert "Dropped 1 claim of the model" in run("dream", "show").out
    assert [note.text for note in memory.notes(kind="decision")] == [said]
    assert transport.call("dream_status", DreamStatus).notice is None

    memory.forget(memory.search("quokkazebra", kind="turn")[0].id)
    assert b"uokkazebra" not in bytes_on_disk()
