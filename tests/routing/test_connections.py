"""Connecting, disconnecting, and opening a store by its URL."""

from contextlib import closing

import pytest

from backstory import Memory
from backstory.local.scope_check import check_other_stores
from backstory.model.errors import AccessError, InputError
from backstory.model.scopes import Caller
from backstory.routing.opening import open_at

SETTINGS = "# Mine\r\nbrief_tokens = 900  # short\r\n\r\n[stores.old]\r\n# folders = ['~/old']\r\n"


def verdicts(laptop):
    return [(one.state, one.message) for one in check_other_stores(laptop.router().stores)]


def test_connecting_and_disconnecting_leave_the_settings_as_they_were(alice, wire):
    alice.data.mkdir()
    file = alice.data / "settings.toml"
    file.write_bytes(SETTINGS.encode())

    made = alice.run("connect", f"{wire.url}/mcp/", "--json", stdin=f"{alice.key}\r\n".encode()).json
    again = alice.run("connect", wire.url, "--folder", alice.work, "--json").json

    assert (made["name"], made["owner"], made["attached"]) == ("team", "alice", True)
    assert again["folders"] == [str(alice.work)]
    assert file.read_bytes().startswith(SETTINGS.encode())
    [holder] = [
        one for one in alice.data.rglob("*") if one.is_file() and alice.key.encode() in one.read_bytes()
    ]
    assert (holder.name, holder.stat().st_mode & 0o777) == ("key.json", 0o600)
    assert wire.url in alice.run("stores").out
    assert alice.run("disconnect").status == 0
    assert file.read_bytes() == SETTINGS.encode()
    assert not holder.exists()


def test_a_read_only_key_is_not_invited_to_share(alice, wire, served):
    told = alice.run("connect", wire.url, "--key", served.key("partner", read_only=True)).err

    assert "read-only" in told and "backstory share" not in told


def test_a_new_key_does_not_attach_a_store_that_was_only_mapped(alice, served):
    alice.connect("--folder", alice.work)
    alice.key = served.key("alice")

    assert not alice.connect()["attached"]


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (["--key", "wrong"], "key"),
        (["--name", "Private"], "already another store"),
        (["--name", "../up"], "letters, digits"),
        (["--store", "payroll"], "not for the store"),
    ],
)
def test_a_connection_that_is_refused_changes_nothing(alice, wire, monkeypatch, words, why):
    monkeypatch.setenv("BACKSTORY_KEY", alice.key)

    ran = alice.run("connect", wire.url, *words)

    assert ran.status == 1 and why in ran.err
    assert not alice.data.exists()


def test_doctor_tries_the_server_and_a_key_goes_to_no_other(alice, wire, served):
    alice.connect()
    assert verdicts(alice) == [("ok", f"team: {wire.url} answers, and knows you as alice.")]
    wire.state = "down"
    assert verdicts(alice)[0][0] == "broken"

    file = alice.data / "settings.toml"
    file.write_text(file.read_text().replace(wire.url, served.url))

    [(state, message)] = verdicts(alice)
    assert state == "broken" and "has no key" in message


def test_a_server_is_opened_by_its_url_and_a_key(served, monkeypatch):
    with pytest.raises(AccessError, match="BACKSTORY_KEY"):
        open_at(served.url, Caller())
    with pytest.raises(InputError, match="for a server"):
        open_at(None, Caller(), "a key")
    monkeypatch.setenv("BACKSTORY_KEY", served.key("alice", any_role=True))
    transport, as_role = open_at(served.url, Caller())

    with closing(transport):
        note = Memory(as_role("reviewer")).remember("Read the migrations first", layer="agent")

        assert note.path.startswith("agents/reviewer/")
        assert Memory(transport).notes() == []


def test_a_database_is_opened_by_its_url(postgres_url):
    private, work = (open_at(postgres_url, Caller(store=name))[0] for name in (None, "work"))
    with closing(private), closing(work):
        note = Memory(work).remember("Deploys go to Fly.io")

        assert [one.id for one in Memory(work).notes()] == [note.id]
        assert Memory(private).notes() == []
