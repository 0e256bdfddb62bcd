import pytest
import yaml

from backstory.dream import promotion
from backstory.dream.step import Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.errors import InputError
from tests.dream.dreaming import SQLITE, both
from tests.dream.tidying import Shelf, release

pytestmark = SQLITE

LESSON = "Run `make gen` before `make test`."


@pytest.fixture
def shelf(transport):
    return Shelf(transport, promotion.STEP)


def proved(shelf, note, *results):
    for worked in results:
        shelf.wait(days=1)
        shelf.outcome(note, worked)
    return shelf.dream()


@both
def test_a_lesson_that_keeps_working_waits_to_be_a_rule(shelf):
    lesson = shelf.remember(LESSON, kind="lesson")
    assert proved(shelf, lesson, True, True, False, True, True) == []

    [change] = proved(shelf, lesson, True)

    rule = shelf.read(change.note)
    assert (rule.kind, rule.status, rule.text, rule.project) == ("rule", "pending", LESSON, "shop")
    assert shelf.read(lesson).status == "current"
    assert proved(shelf, lesson, True) == []
    shelf.call("approve", id=rule.id)
    assert shelf.read(lesson).superseded_by == rule.id


def test_repeated_reports_other_words_and_long_lessons_prove_nothing(shelf):
    praised, long = shelf.remember(LESSON, kind="lesson"), shelf.remember("Mind this. " * 50, kind="lesson")
    for _ in range(5):
        shelf.outcome(praised, True)
    assert proved(shelf, long, True, True, True) == []
    shelf.call("edit", id=long.id, text="Something else.", author="agent")
    assert proved(shelf, long, True) == []


def test_a_private_lesson_makes_a_private_rule_which_a_full_core_refuses(shelf):
    with pytest.raises(InputError, match="core is full"):
        for n in range(100):
            shelf.remember(f"Rule {n}", kind="rule", layer="user", author="person")
    [change] = proved(shelf, shelf.remember(LESSON, kind="lesson", layer="user"), True, True, True)

    assert shelf.read(change.note).path.startswith("user/")
    with pytest.raises(InputError, match="core is full"):
        shelf.call("approve", id=change.note)


@both
def test_what_three_projects_say_is_proposed_for_all_once(shelf):
    shelf.remember("Money is stored as integer cents.", project="shop")
    shelf.wait(days=1)
    shelf.remember("We store money as integer cents.", project="billing")
    shelf.remember("Money is stored as decimals.", project="ledger")
    shelf.remember("Store money as integer cents.", layer="user")
    assert shelf.dream() == []
    shelf.remember("Store money as integer cents", project="payroll")

    [change] = shelf.dream()

    note = shelf.read(change.note)
    assert (note.text, note.status, note.project) == ("Money is stored as integer cents.", "pending", None)
    assert note.path.startswith("shared/")
    shelf.call("reject", id=note.id)
    shelf.remember("Store money as integer cents!", project="tax")
    assert shelf.dream() == []


def test_a_lesson_that_one_dream_finds_in_three_projects_is_proposed_for_all(shelf):
    found = [
        Change(
            "add",
            dreamed_id("x", name),
            "Seen.",
            kind="lesson",
            text=LESSON,
            project=name,
            valid_from=shelf.now,
        )
        for name in "abc"
    ]
    shelf.steps = (Step("finding", lambda _: found), *shelf.steps)

    shared = shelf.read(shelf.dream()[-1].note)

    assert (shared.text, shared.status, shared.project) == (LESSON, "pending", None)


@both
def test_a_repeated_procedure_is_proposed_as_a_skill(shelf):
    shelf.session(release("1.0.0"))
    shelf.session(
        ["git status", *release("1.1.0")[:2], ("npm publish", 1), "npm whoami", *release("1.1.0")[2:]]
    )
    assert shelf.dream() == []
    shelf.session(release("1.2.0"))

    [change] = shelf.dream()

    [skill] = shelf.call("skills", project="shop")
    _, head, body = skill.text.split("---\n")
    assert yaml.safe_load(head) == {"name": "npm-publish", "description": skill.description}
    assert (
        "```sh\nnpm test\nnpm version <value>\nNPM_TAG=latest npm publish\ngit push --follow-tags\n```"
        in body
    )
    assert shelf.read(change.note).status == "pending"


@pytest.mark.parametrize("verdict", ["reject", "forget"])
def test_a_skill_that_was_turned_down_stays_away_when_the_procedure_grows(shelf, verdict):
    for n in range(3):
        shelf.session(release(f"1.{n}.0"))
    [change] = shelf.dream()
    shelf.call(verdict, id=change.note)
    for n in range(12):
        shelf.session([*release(f"2.{n}.0"), "fly deploy"])

    assert shelf.dream() == []
    assert shelf.call("skills") == []


@pytest.mark.parametrize(
    "sessions",
    [
        [["npm ci", "npm run build", "npm test", "git add -A", "git commit -m x", "git push", "gh pr create"]]
        * 3,
        [["mkdir out", "python a.py", "cp a b", "rm -r out", "curl localhost", "pytest"]] * 3,
        [release("1.0.0"), release("1.1.0")[::-1], release("1.2.0")],
        [[(line, 1) for line in release("1.0.0")]] * 3,
    ],
    ids=["everyday", "one script", "in another order", "failed"],
)
def test_other_work_is_no_procedure(shelf, sessions):
    for commands in sessions:
        shelf.session(commands)
    assert shelf.dream() == []


def test_private_sessions_make_no_skill_for_everyone(shelf):
    for n in range(3):
        shelf.session(release(f"1.{n}.0"))
    shelf.keep_sessions_private()
    assert shelf.dream() == []
