from datetime import timedelta

import pytest

from backstory.model.errors import BackstoryError, InputError, NotFoundError
from backstory.model.notes import Evidence
from backstory.model.scopes import Caller
from backstory.operations import wrapping
from tests.sessions import SHOP, Desk, command, prompt, reply, todo, under
from tests.turns import bytes_on_disk

ACCOUNT = {
    "done": ["Quokka refunds work"],
    "learned": ["Wombat amounts are in cents"],
    "avoid": ["Mocking the numbat clock"],
    "decided": ["Bilby refunds go by card"],
    "next": ["Add dingo receipts"],
}


@pytest.fixture
def desk(transport):
    desk = Desk(transport)
    turns = (
        prompt("Add refunds"),
        todo(("Guessed step", "pending")),
        command('git commit -m "Guessed work"'),
    )
    desk.work("s1", *turns, hours_ago=0.1)
    return desk


def stopped(desk):
    return under(desk.brief().text, "Where work stopped")


def test_a_wrap_up_saves_notes_and_takes_the_place_of_the_guess(desk):
    desk.work("s1", reply("Finished."), hours_ago=0.05)
    assert "Completed: Guessed work\n  Next: Guessed step" in stopped(desk).replace(
        "  Outcome: Finished.\n", ""
    )

    saved = desk.call("wrap_up", session="s1", **ACCOUNT)

    assert [(note.kind, note.text, note.project) for note in saved.notes] == [
        ("lesson", "Wombat amounts are in cents", "shop"),
        ("lesson", "Avoid: Mocking the numbat clock", "shop"),
        ("decision", "Bilby refunds go by card", "shop"),
        ("task", "Add dingo receipts", "shop"),
    ]
    assert {note.evidence for note in saved.notes} == {(Evidence("source", desk.show("s1").session.key),)}
    assert "Completed: Quokka refunds work" in stopped(desk)
    assert "Next: Add dingo receipts" in stopped(desk)
    assert "Guessed" not in stopped(desk)
    assert desk.show("s1").digest.completed == ("Quokka refunds work",)
    desk.call("update_task", id=saved.notes[-1].id, state="done")
    assert "dingo" not in desk.brief().text


def test_a_session_that_wrapped_up_did_not_crash(desk):
    desk.call("wrap_up", session="s1", **ACCOUNT)

    assert "Completed: Quokka refunds work" in stopped(desk)
    assert "mid-turn" not in desk.brief().text


def test_work_after_a_wrap_up_is_told_too(desk):
    desk.call("wrap_up", session="s1", **ACCOUNT)
    desk.now += timedelta(hours=1)
    desk.work(
        "s1", prompt("Add coupons"), command('git commit -m "Add coupons"'), reply("Added."), hours_ago=0
    )

    assert desk.show("s1").digest.completed[:2] == ("Quokka refunds work", "Add coupons")


@pytest.mark.parametrize("whose", [{"session": "s1"}, {}, {"session": "later", "client": "codex"}])
def test_a_repeat_adds_nothing(desk, whose):
    first = desk.call("wrap_up", project=SHOP, **whose, **ACCOUNT)
    desk.call("update_task", id=first.notes[-1].id, state="done")
    before = (desk.call("notes", retired=True), desk.call("sessions"), desk.brief())

    again = desk.call("wrap_up", project=SHOP, **whose, **ACCOUNT)

    assert [note.id for note in again.notes] == [note.id for note in first.notes]
    assert (desk.call("notes", retired=True), desk.call("sessions"), desk.brief()) == before
    assert desk.brief().text.count("Quokka") == 1


def test_a_session_that_is_captured_later_keeps_its_wrap_up(desk):
    saved = desk.call("wrap_up", project=SHOP, session="later", client="codex", **ACCOUNT)
    desk.work("later", prompt("Add the refunds"), hours_ago=0.01)

    detail = desk.show("later")
    assert (detail.session.key, detail.digest.completed) == (saved.session, ("Quokka refunds work",))


@pytest.mark.parametrize("whose", [{"session": "s1"}, {}])
def test_forgetting_a_note_or_the_session_leaves_no_byte(desk, whose):
    own = desk.note("Refunds need a manager")
    account = ACCOUNT | {"decided": [*ACCOUNT["decided"], own.text]} if whose else ACCOUNT
    desk.now += timedelta(minutes=1)
    saved = desk.call("wrap_up", project=SHOP, **whose, **account)
    desk.tell(desk.brief())

    desk.call("forget", id=saved.notes[-1].id)
    assert b"dingo" not in bytes_on_disk()
    assert "Quokka" in stopped(desk)

    desk.call("forget", id=saved.session)
    left = bytes_on_disk().lower()
    assert [word for word in (b"quokka", b"wombat", b"numbat", b"bilby") if word in left] == []
    assert [note.id for note in desk.call("notes")] == [own.id]


def test_a_failure_half_way_saves_nothing(desk, monkeypatch):
    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(wrapping, "add_event", full_disk)
    with pytest.raises((OSError, BackstoryError), match=r"No space|The server failed"):
        desk.call("wrap_up", project=SHOP, **ACCOUNT)

    assert (desk.call("notes"), [session.id for session in desk.call("sessions")]) == ([], ["s1"])


def test_bad_input_is_refused(desk):
    with pytest.raises(InputError, match="empty"):
        desk.call("wrap_up", done=[" "])
    with pytest.raises(NotFoundError, match="no session"):
        desk.call("wrap_up", session="nope", **ACCOUNT)
    with pytest.raises(NotFoundError, match="no session"):
        desk.transport.acting_for(Caller(owner="other")).call("wrap_up", object, session="s1", **ACCOUNT)


def test_secrets_are_redacted(desk):
    desk.call("wrap_up", session="s1", done=["Set postgres://shop:Zr8kQ2vLx91b@db.example/shop"])

    assert b"Zr8kQ2vLx91b" not in bytes_on_disk()
