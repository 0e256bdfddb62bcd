import random
from datetime import timedelta

import pytest

from backstory.model.errors import NotFoundError
from backstory.model.scopes import Caller
from tests.sessions import SHOP, Desk, command, edit, prompt, reply

NO_YAML = "ModuleNotFoundError: No module named 'yaml'"
NO_RULE = "make: *** No rule to make target 'migrate'.  Stop."
RED = "E   AssertionError: total should include shipping\n1 failed, 12 passed"


@pytest.fixture
def desk(transport):
    return Desk(transport)


def carry_on(desk, *turns, session="new"):
    desk.now += timedelta(minutes=5)
    desk.work(session, *turns, hours_ago=0)


def standing(desk, id):
    return desk.show(id).note.standing


def test_outcomes_add_up_and_make_no_version(desk):
    note, draw = desk.note("Clear the cache first", "lesson"), random.Random(4)
    results = [draw.random() < 0.6 for _ in range(30)]
    for worked in results:
        desk.call("outcome", id=note.id, worked=worked)

    now = desk.show(note.id).note
    assert (now.standing, now.version) == (pytest.approx(sum(0.2 if one else -0.3 for one in results)), 1)


@pytest.mark.parametrize(
    ("record", "offered"),
    [("-", True), ("--", False), ("--+", True), ("-+-", True), ("++++--", True), ("++++++---", False)],
)
def test_what_keeps_failing_is_not_offered(desk, record, offered):
    note = desk.note("Clear the cache first", "lesson")
    for sign in record:
        last = desk.call("outcome", id=note.id, worked=sign == "+")

    assert (note.id in desk.brief().reasons, last.failing) == (offered, not offered)


def test_a_rule_is_never_silenced_and_a_corrected_note_starts_afresh(desk):
    rule, lesson = desk.note("Never force-push", "rule"), desk.note("Clear the cache", "lesson")
    for note in (rule, lesson) * 3:
        desk.call("outcome", id=note.id, worked=False)
    assert set(desk.brief().reasons) == {rule.id}

    desk.now += timedelta(hours=1)
    desk.call("edit", id=lesson.id, text="Clear the build cache")
    assert set(desk.brief().reasons) == {rule.id, lesson.id}


def test_a_hidden_note_takes_no_outcome(desk):
    reviewer = desk.transport.acting_for(Caller(agent="reviewer"))
    hidden = reviewer.call("remember", object, text="Mine", layer="agent")
    with pytest.raises(NotFoundError, match="No note or turn"):
        desk.call("outcome", id=hidden.id, worked=False)


@pytest.mark.parametrize(
    ("lesson", "ran", "moved"),
    [
        ("Run `make migrate` after a pull", command("cd api && make migrate"), 0.2),
        ("After a pull, run make migrate first.", command("make migrate"), 0.2),
        ("Run `make migrate` after a pull", command("make migrate", 2, NO_RULE), -0.3),
        ("Run `make migrate` after a pull", command("make lint"), 0),
        ("Run `make migrate` after a pull", command("echo make migrate"), 0),
        ("Run `make migrate` after a pull", command("make migrate || true", 0, NO_RULE), 0),
        ("Run `make migrate` after a pull", command("make migrate", 130, NO_RULE), 0),
        ("Run `make migrate` after a pull", command("git pull && make migrate", 2, NO_RULE), 0),
        ("Never run `make migrate` here", command("make migrate", 2, NO_RULE), 0),
        ("Avoid: `make migrate`", command("make migrate", 2, NO_RULE), 0),
        ("Don't use `npm ci`, `make migrate` or `make up`", command("make migrate", 2, NO_RULE), 0),
        ("`make migrate` fails on a Mac; use `just migrate`", command("make migrate", 2, NO_RULE), 0),
        ("`make migrate` fails on a Mac; use `just migrate`", command("just migrate"), 0.2),
        ("Use `just migrate` instead of `make migrate`", command("make migrate"), 0),
        ("Test with `uv run pytest`", command("uv run pytest -x", 1, RED), 0),
    ],
)
def test_a_lesson_counts_when_its_command_is_run(desk, lesson, ran, moved):
    note = desk.note(lesson, "lesson")
    desk.tell(desk.brief())

    carry_on(desk, ran)

    assert standing(desk, note.id) == moved


def test_a_lesson_counts_once_and_only_in_a_session_that_was_told(desk):
    note = desk.note("Run `make migrate` after a pull", "lesson")
    carry_on(desk, command("make migrate"))
    desk.tell(desk.brief())
    carry_on(desk, command("ls"))
    carry_on(desk, command("make migrate"), session="other")
    assert standing(desk, note.id) == 0

    carry_on(desk, command("make migrate"))
    carry_on(desk, command("make migrate"))
    assert standing(desk, note.id) == 0.2


def offered_fix(desk, session):
    carry_on(desk, prompt("Start it"), command("python app.py", 1, NO_YAML), session=session)
    fix = desk.call(
        "fix", command="python app.py", output=NO_YAML, project=SHOP, client="codex", session=session
    )
    desk.tell(fix, session, "command")
    return next((id for id, why in fix.reasons.items() if why.startswith("passed")), None)


def fix_standing(desk, id):
    return round(desk.call("outcome", id=id, worked=True).standing - 0.2, 6)


def failing():
    return command("python app.py", 1, NO_YAML)


@pytest.mark.parametrize(
    ("turns", "moved"),
    [
        ([command("pip install pyyaml"), command("python app.py"), command("python app.py")], 0.2),
        ([command("pip install pyyaml && python app.py")], 0.2),
        ([failing(), command("pip install pyyaml -q"), command("python app.py")], 0.2),
        ([command("pip install pyyaml"), failing(), edit("app.py"), command("python app.py")], -0.3),
        ([command("pip install pyyaml", 1, "error: externally-managed-environment")], -0.3),
        ([edit("app.py"), command("python app.py")], 0),
        ([command("pip install pyyaml"), command("python app.py", 1, "KeyError: no such setting 'port'")], 0),
        ([reply("I see the hint."), command("ls")], 0),
    ],
)
def test_a_fix_counts_once_when_it_is_run(desk, turns, moved):
    desk.work("old", failing(), command("pip install pyyaml"), command("python app.py"))
    id = offered_fix(desk, "new")

    for turn in turns:
        carry_on(desk, turn)

    assert fix_standing(desk, id) == moved


def test_a_changed_command_counts_as_a_fix(desk):
    desk.work("old", failing(), command("uv run python app.py"))
    id = offered_fix(desk, "new")

    carry_on(desk, command("uv run python app.py"))

    assert fix_standing(desk, id) == 0.2


def test_a_fix_that_keeps_failing_is_no_longer_offered(desk):
    desk.work("old", failing(), command("pip install pyyaml"), command("python app.py"))
    for session in ("first", "second"):
        assert offered_fix(desk, session)
        carry_on(desk, command("pip install pyyaml"), failing(), session=session)

    assert offered_fix(desk, "third") is None
