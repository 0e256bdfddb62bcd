import pytest

from tests.cli.programs import on_a_terminal
from tests.turns import apart, turn


def test_a_note_belongs_to_the_current_repository_or_else_to_all(run, repository, monkeypatch):
    assert run("remember", "Use", "British", "spelling", "--json").json["path"].startswith("shared/")
    (inside := repository("shop") / "src").mkdir()
    monkeypatch.chdir(inside)

    assert run("remember", "Deploys go to Fly.io", "--json").json["project"] == "shop"
    assert run("remember", "I like tabs", "--layer", "user", "--json").json["project"] is None
    assert (
        run("remember", "Posts are MDX", "--project", repository("blog"), "--json").json["project"] == "blog"
    )
    assert len(run("notes", "--json").json) == 4
    assert [note["text"] for note in run("notes", "--project", "..", "--json").json] == [
        "Deploys go to Fly.io"
    ]


def test_a_successor_keeps_the_kind(run):
    old = run("remember", "Deploys go to Heroku", "--kind", "decision", "--json").json
    run("remember", "Deploys go to Fly.io", "--supersedes", old["id"])

    [new] = run("notes", "--json").json
    assert (new["kind"], new["supersedes"]) == ("decision", [old["id"]])
    assert new["id"] in run("show", old["id"]).out


@pytest.mark.parametrize(
    "words",
    [
        ["x", "--knid", "rule"],
        ["  "],
        ["x", "--project", "./nowhere"],
        ["x", "--project", ""],
        ["x", "--project", "a", "--layer", "user"],
    ],
)
def test_a_doubtful_note_is_not_saved(run, words):
    assert run("remember", *words).status in (1, 2)
    assert run("notes", "--json").json == []


@pytest.mark.parametrize("text", ["--force is banned", "- a list item", "-h is short for help"])
def test_a_note_may_begin_with_a_dash(run, text):
    assert run("remember", text, "--json").json["text"] == text


def test_a_role_has_its_own_notes(run, monkeypatch):
    run("remember", "Check the tests first", "--layer", "agent", "--agent", "reviewer")
    assert run("notes", "--agent", "writer", "--json").json == []
    monkeypatch.setenv("BACKSTORY_AGENT", "reviewer")
    assert "the role reviewer" in run("notes").out


def test_people_get_a_first_page_and_programs_get_all(memory, run):
    memory.record(apart(*(f"task {n}" for n in range(25))), project="shop")

    page = run("sessions")
    assert page.out.count("task ") == 20
    assert "5 more" in page.err
    assert len(run("sessions", "--json").json) == len(run("sessions", "--limit", 10**30, "--json").json) == 25
    assert len(run("sessions", "--limit", 3, "--json").json) == 3


def test_a_long_session_is_shown_in_pages(memory, run):
    memory.record([turn(f"step {n}.") for n in range(45)])
    *_, command = run("show", "s1").err.strip("`\n").split("`backstory ")

    assert run(*command.split()).out.count("\n  step ") == 5
    assert len(run("show", "s1", "--json").json["turns"]) == 45


def test_forget_needs_a_yes_and_counts_truly(memory, run):
    memory.record([turn("first"), turn("second")])
    refused = run("forget", "s1")
    assert refused.status == 1
    assert "--yes" in refused.err
    assert len(memory.sessions()) == 1

    erased = run("forget", "s1", "--yes")
    assert "Erased 1 session and 2 turns." in erased.out
    assert "transcripts" in erased.err
    assert memory.sessions() == []


@pytest.mark.parametrize(("answer", "status", "left"), [("y\n", 0, 0), ("\n", 1, 1)])
def test_forget_asks_on_a_terminal(memory, answer, status, left):
    ended, screen = on_a_terminal("forget", memory.remember("Deploys go to Fly.io").id, typed=answer)
    assert 'Erase the fact "Deploys go to Fly.io" for good?' in screen
    assert (ended, len(memory.notes())) == (status, left)


def test_a_decision_is_not_offered_the_place_of_a_task(run):
    task = run("remember", "Move the payment queue to SQS", "--kind", "task", "--json").json
    decision = run("remember", "The payment queue is SQS", "--kind", "decision", "--json").json
    again = run("remember", "Move the payment queue over to SQS", "--kind", "task", "--json").json

    assert decision["close"] == []
    assert [close["id"] for close in again["close"]] == [task["id"]]


def test_a_theme_is_listed_by_its_name_and_summary(run):
    page = "# Refunds\n\nPartial refunds work.\n\nKeywords: refund\n\n## In shop\n- Asked: Add them"
    run("remember", page, "--kind", "theme")
    assert run("notes").out.splitlines()[1:] == ["  Refunds: Partial refunds work."]
