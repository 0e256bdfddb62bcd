import pytest

from backstory import Memory
from backstory.model.notes import Note
from backstory.model.results import Session
from backstory.routing.sharing import share
from tests.residents import write_session


@pytest.fixture
def diary(alice):
    alice.connect()
    return alice.repository("quokka/shop")


def test_a_note_goes_once_as_it_stands_and_again_after_an_edit(alice, diary, team, wire):
    id = alice.run("remember", "Deploys go by quokka", "--json", at=diary).json["id"]
    router = alice.router(diary)
    Memory(router).edit(id, "Deploys go to Fly.io", path="projects/shop/deploys.md")
    wire.received.clear()

    shown = alice.run("share", id, at=diary)
    assert "Deploys go to Fly.io" in shown.out and "--yes" in shown.err
    assert share(router, id, dry_run=True).note.text == "Deploys go to Fly.io"
    assert bytes(wire.received) == b""

    assert [share(router, id).sent for _ in range(2)] == [1, 0]
    Memory(router).edit(id, "Deploys go to Render")
    assert alice.run("share", id, "--yes", "--json").json["sent"] == 1

    versions = team.call("history", list[Note], id=id)
    assert [one.text for one in versions] == ["Deploys go to Fly.io", "Deploys go to Render"]
    assert [one.id for one in team.call("notes", list[Note], project="git.example/shop")] == [id]
    assert b"quokka" not in wire.received


def test_a_shared_successor_retires_the_note_that_was_shared_before(alice, diary, team):
    router = alice.router()
    old = Memory(router).remember("Deploys go to Heroku")
    Memory(router).share(old.id)

    share(router, Memory(router).remember("Deploys go to Fly.io", supersedes=old.id).id)

    assert [one.text for one in team.call("notes", list[Note])] == ["Deploys go to Fly.io"]


def test_a_session_goes_once_and_alone(alice, diary, team, wire):
    write_session(alice.home, "chosen", "Move the refund webhook", folder=diary)
    write_session(alice.home, "other", "Feed the quokka", folder=diary)
    alice.run("ingest", "--words-only")

    assert [alice.run("share", "chosen", "--yes", "--json").json["sent"] for _ in range(2)] == [2, 0]

    [session] = team.call("sessions", list[Session])
    assert (session.id, session.turns, session.project) == ("chosen", 2, "shop")
    assert b"quokka" not in wire.received


def test_what_cannot_be_shared_says_why(alice, served, team):
    id = alice.run("remember", "Deploys go to Fly.io", "--json").json["id"]
    assert "No server is connected" in alice.run("share", id, "--yes").err
    alice.connect()
    assert "--to: team" in alice.run("share", id, "--yes", "--to", "private").err
    alice.run("share", id, "--yes")
    team.call("forget", object, id=id)

    assert "was forgotten on the server" in alice.run("share", id, "--yes").err
    assert team.call("notes", list[Note]) == []
