import pytest

from backstory.dream import archiving
from backstory.model.history import SessionSource, Turn
from backstory.model.jobs import RUN
from backstory.model.notes import Evidence, Task
from tests.dream.dreaming import SQLITE, both
from tests.dream.tidying import Shelf

pytestmark = SQLITE


@pytest.fixture
def shelf(transport):
    return Shelf(transport, archiving.STEP)


def work(shelf, sessions=archiving.CHANCES, project="shop"):
    for _ in range(sessions):
        shelf.session(["ls"], project=project)


def archived(shelf):
    return {change.note for change in shelf.dream() if change.action == "archive"}


@both
def test_only_old_unused_detail_is_archived(shelf):
    unused, closed = (
        shelf.remember("The logo is teal."),
        shelf.remember("Ship it", kind="task", task=Task("done")),
    )
    shown, worked, cited, named = (shelf.remember(f"Detail {n}", kind="lesson") for n in range(4))
    for kind in ("decision", "task", "theme", "reference"):
        shelf.remember(f"An old {kind}", kind=kind)
    for kind in ("rule", "profile"):
        shelf.call("approve", id=shelf.remember(f"An old {kind}", kind=kind).id)
    shelf.remember("Mine", author="person")
    shelf.remember("My task", kind="task", task=Task("done"), author="person")
    shelf.call("edit", id=shelf.remember("Once mine", author="person").id, text="Reworded", author="agent")
    shelf.remember("A fact with grounds", reasons=["It was measured"])
    shelf.remember("In a project that rests", project="blog")
    shelf.remember(f"See {named.id}", kind="decision", evidence=[Evidence("source", cited.id)])
    shelf.outcome(worked, True)
    shelf.dream()
    shelf.wait(days=archiving.UNUSED_DAYS + 1)
    shelf.show(shown)
    shelf.remember("A young fact")
    work(shelf)

    assert archived(shelf) == {unused.id, closed.id}
    assert shelf.read(unused).status == "archived"
    assert shelf.dream() == []


def test_a_note_is_unused_only_after_sessions_passed_it_over(shelf):
    note = shelf.remember("The logo is teal.")
    shelf.wait(days=archiving.UNUSED_DAYS + 1)
    work(shelf, archiving.CHANCES - 1)
    # What a scheduled job is told is not logged, so its run is no chance that the note had.
    started = [Turn("command", "command", RUN, "backup", shelf.tick())]
    shelf.call("capture", session=SessionSource(RUN, "1"), turns=started, project="shop")
    assert archived(shelf) == set()
    work(shelf, 1)
    assert archived(shelf) == {note.id}


@both
def test_what_keeps_failing_goes_and_once_restored_stays(shelf):
    failing, unlucky = (
        shelf.remember("Run make a", kind="lesson"),
        shelf.remember("Run make b", kind="lesson"),
    )
    for note in (failing, failing, unlucky):
        shelf.outcome(note, False)
    assert archived(shelf) == set()
    shelf.wait(days=archiving.FAILING_DAYS + 1)
    work(shelf, 1)
    assert archived(shelf) == {failing.id}

    shelf.call("restore", id=failing.id)
    shelf.outcome(failing, False)
    shelf.outcome(failing, False)
    shelf.wait(days=archiving.UNUSED_DAYS + 1)
    work(shelf)

    assert archived(shelf) == {unlucky.id}
