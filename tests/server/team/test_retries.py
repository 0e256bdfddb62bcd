from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from backstory.operations import writing
from backstory.server.team import retries
from tests.turns import bytes_on_disk


def sender(served, key):
    http = served.http(key)

    def send(operation, once=None, /, **arguments):
        return http.post(
            f"/v1/{operation}", json=arguments, headers={"Idempotency-Key": once} if once else {}
        )

    return send


@contextmanager
def dying_after_the_commit():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(writing, "embed_all", lambda store: 1 / 0)
        yield


def test_simultaneous_attempts_on_two_replicas_count_once(replicas):
    key = replicas[0].key()
    senders = [sender(served, key) for served in replicas] * 4
    id = senders[0]("remember", text="Run make clean first", kind="lesson").json()["id"]

    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda send: send("outcome", "a", id=id, worked=True).json(), senders))

    standing = senders[0]("show", id=id).json()["note"]["standing"]
    assert {reply["standing"] for reply in replies} == {standing}
    assert senders[0]("outcome", "b", id=id, worked=True).json()["standing"] > standing


def test_a_write_whose_replica_died_after_the_commit_is_not_made_again(replicas):
    key = replicas[0].key()
    first, second = (sender(served, key) for served in replicas)
    old = first("remember", text="Deploys go to Heroku").json()
    new = {"text": "Deploys go to Fly.io", "supersedes": old["id"]}

    with dying_after_the_commit():
        assert first("remember", "a", **new).status_code == 500
    note = second("remember", "a", **new).json()
    with dying_after_the_commit():
        first("edit", "b", id=note["path"], version=1, text="Deploys go to Render", path="shared/deploys.md")
    edited = second(
        "edit", "b", id=note["path"], version=1, text="Deploys go to Render", path="shared/deploys.md"
    )

    assert (note["text"], note["supersedes"]) == ("Deploys go to Fly.io", [old["id"]])
    assert (edited.json()["id"], edited.json()["version"]) == (note["id"], 2)
    assert len(second("notes", retired=True).json()) == 2


def test_a_late_retry_does_not_undo_a_later_change(served):
    send = sender(served, served.key())
    id = send("remember", text="Deploys go to Heroku").json()["id"]
    send("archive", "a", id=id)
    send("restore", id=id)
    send("pause", "b", paused=True)
    send("pause", paused=False)

    assert send("archive", "a", id=id).json()["status"] == "current"
    assert (send("pause", "b", paused=True).status_code, send("status").json()["paused"]) == (200, False)


def test_a_retry_gets_the_first_attempts_counts(served):
    send = sender(served, served.key())

    saved = [send("save_exchange", "a", user="Which port?", assistant="8080").json() for _ in range(2)]
    erased = [send("forget", "b", everything=True).json() for _ in range(2)]

    assert saved == [{"added": 2, "known": 0}] * 2
    assert [one["turns"] for one in erased] == [2, 2]


def test_a_retry_neither_keeps_nor_brings_back_what_was_forgotten(served):
    send = sender(served, served.key())
    id = send("remember", "a", text="The walrus password is in the safe").json()["id"]

    send("forget", id=id)

    assert send("remember", "a", text="The walrus password is in the safe").status_code == 404
    assert b"walrus" not in bytes_on_disk()


def test_an_idempotency_key_is_one_owners_and_one_requests(served):
    alice, bob = (sender(served, served.key(owner)) for owner in ("alice", "bob"))
    assert alice("remember", "a", text=" ").status_code == 422
    alice("remember", "a", text="I like tea", kind="profile").raise_for_status()

    assert "another request" in alice("remember", "a", text="I like coffee").text
    assert bob("remember", "a", text="I like milk", kind="profile").json()["text"] == "I like milk"


def test_a_reply_that_cannot_be_given_again_says_that_it_was_done(served, monkeypatch):
    monkeypatch.setattr(retries, "AWAIT_REPLY_SECONDS", 0)
    send = sender(served, served.key(admin=True))
    for project in ("shop", "store"):
        send("remember", text="Deploys go to Fly.io", project=project)

    first, second = (send("merge_projects", "a", project="store", into="shop") for _ in range(2))

    assert (first.status_code, second.status_code) == (200, 409)
    assert "carried out already" in second.text
