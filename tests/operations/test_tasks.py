import subprocess
import sys

import pytest

from backstory.model.errors import ConflictError, InputError, NotFoundError
from backstory.model.notes import Task
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from tests.sessions import SHOP, Desk, under

CLAIMANT = """
import sys
from pathlib import Path
from backstory.model.errors import ConflictError
from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess

store = InProcess.open(Path(sys.argv[1]), Caller(), models="none")
print("ready", flush=True)
for id in sys.stdin:
    try:
        store.call("claim_task", object, id=id.strip(), holder=sys.argv[2], author="agent")
        print("won", flush=True)
    except ConflictError:
        print("lost", flush=True)
"""


@pytest.fixture
def desk(transport):
    return Desk(transport)


@pytest.fixture
def id(desk):
    return desk.call("add_task", text="Add refunds", project=SHOP, next_step="Read the API").id


def test_of_racing_processes_exactly_one_gets_each_task(transport, home):
    ids = [transport.call("add_task", object, text=f"Task {number}").id for number in range(12)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    command = [sys.executable, "-c", CLAIMANT, home / "backstory"]
    racers = {name: subprocess.Popen([*command, name], **pipes) for name in "abc"}
    try:
        assert [racer.stdout.readline() for racer in racers.values()] == ["ready\n"] * 3
        for id in ids:
            for racer in racers.values():
                print(id, file=racer.stdin)
            winners = [name for name, racer in racers.items() if racer.stdout.readline() == "won\n"]
            note = transport.call("show", object, id=id).note
            assert (winners, note.version) == ([note.task.holder], 2)
    finally:
        for racer in racers.values():
            racer.communicate(timeout=30)


def test_a_task_from_start_to_finish(desk, id):
    def update(**changes):
        return desk.call("update_task", id=id, holder="codex 1", author="agent", **changes).task

    claimed = desk.call("claim_task", id=id, holder="codex 1")
    assert claimed.task == Task("doing", "Read the API", (), "codex 1")
    assert desk.call("claim_task", id=id, holder="codex 1").version == claimed.version
    assert update(blockers=["No test key"]) == Task("blocked", "Read the API", ("No test key",), "codex 1")
    assert under(desk.brief().text, "Open tasks").splitlines()[:3] == [
        f"- 2026-03-09 {id}, blocked, held by codex 1 as of 2026-03-09: Add refunds",
        "  Next: Read the API",
        "  Blocked by: No test key",
    ]
    assert update(blockers=[]).state == "doing"
    assert update(release=True, next_step="Write tests") == Task("open", "Write tests")
    assert update(state="done") == Task("done")
    assert (desk.brief().text, desk.call("tasks")) == ("", [])
    assert [note.id for note in desk.call("tasks", closed=True)] == [id]
    with pytest.raises(ConflictError, match="is done"):
        desk.call("claim_task", id=id)


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("claim_task", {"holder": "codex 2", "author": "agent", "take_over": True}),
        ("claim_task", {}),
        ("update_task", {"holder": "codex 2", "state": "doing"}),
        ("update_task", {"author": "agent", "state": "done"}),
        ("update_task", {"holder": "codex 2", "author": "agent", "release": True}),
    ],
)
def test_another_cannot_get_round_a_claim(desk, id, operation, arguments):
    held = desk.call("claim_task", id=id, holder="codex 1")

    with pytest.raises(ConflictError, match="held by codex 1"):
        desk.call(operation, id=id, **arguments)

    assert desk.call("add_task", text="Add refunds", project=SHOP, next_step="Other", author="agent") == held


def test_a_person_takes_over_or_releases_a_stale_claim(desk, id):
    desk.call("claim_task", id=id, holder="codex 1")
    assert desk.call("claim_task", id=id, take_over=True).task.holder == "the user"
    with pytest.raises(ConflictError):
        desk.call("claim_task", id=id)
    assert desk.call("update_task", id=id, release=True).task == Task("open", "Read the API")


def test_the_board_is_of_one_project_and_of_what_the_caller_may_see(desk, id):
    desk.call("add_task", text="Write a post", project="blog")
    everywhere = desk.call("add_task", text="Renew the domain", blockers=["No card"]).id
    reviewer = desk.transport.acting_for(Caller(agent="reviewer"))
    hidden = reviewer.call("remember", object, text="Review it", kind="task", layer="agent").id

    assert [note.id for note in desk.call("tasks", project=SHOP)] == [id, everywhere]
    assert [note.id for note in desk.call("tasks", project=Place("new", folder="/new"))] == [everywhere]
    with pytest.raises(NotFoundError):
        desk.call("claim_task", id=hidden)


def test_only_a_current_task_can_be_claimed(desk, id):
    with pytest.raises(InputError, match="not a task"):
        desk.call("claim_task", id=desk.note("Deploys go to Fly.io").id)
    desk.call("archive", id=id)
    with pytest.raises(ConflictError, match="archived"):
        desk.call("claim_task", id=id)


def test_under_review_an_agent_still_works_on_a_task(desk, id):
    reviewed = desk.transport.acting_for(Caller(policy="review"))

    assert reviewed.call("claim_task", object, id=id, holder="a", author="agent").task.holder == "a"
    assert reviewed.call("add_task", object, text="More", author="agent").status == "pending"


def test_an_update_of_a_version_that_is_not_the_latest_changes_nothing(desk, id):
    theirs = desk.call("update_task", id=id, next_step="Theirs")

    with pytest.raises(ConflictError, match="Nothing was saved"):
        desk.call("update_task", id=id, next_step="Mine", version=theirs.version - 1)

    assert desk.call("tasks") == [theirs]
    assert desk.call("update_task", id=id, next_step="Mine", version=theirs.version).task.next_step == "Mine"
