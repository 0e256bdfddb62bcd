import asyncio
import json
import os
import shutil
import subprocess
import threading
from contextlib import closing
from functools import partial

import pytest
from mcp import Client, StdioServerParameters

from backstory import Memory
from backstory.local.resident import start_resident, stop_resident
from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.routing import attached
from backstory.routing.router import Router
from tests import residents
from tests.residents import PROGRAM, UNHURRIED, eventually, payload, write_session

hook = partial(residents.hook, program=UNHURRIED)


@pytest.fixture
def settle(home):
    def write(text):
        (home / "backstory").mkdir(exist_ok=True)
        (home / "backstory/settings.toml").write_text(text, encoding="utf-8")

    return write


@pytest.fixture
def ledger(repository, settle, tmp_path):
    """A repository in a folder that is mapped to the store `work`."""
    settle(f"[stores.work]\npath = '{tmp_path / 'kept'}'\nfolders = ['{tmp_path / 'job'}']")
    return repository("job/ledger")


@pytest.fixture
def handbook(settle, tmp_path):
    with Memory.open(tmp_path / "handbook") as memory:
        for text in ("Deploys need two approvals", "Deploys stop on Fridays"):
            memory.remember(text)
    settle(
        "[stores.private]\nattach = ['handbook']\n"
        f"[stores.handbook]\npath = '{tmp_path / 'handbook'}'\nread_only = true\nfolders = ['/closed']"
    )
    return tmp_path / "handbook/backstory.db"


def git(folder, *words):
    subprocess.run(
        ["git", "-C", folder, "-c", "user.name=A", "-c", "user.email=a@x.example", *words], check=True
    )


def holds(folder, word):
    return any(word.encode() in path.read_bytes().lower() for path in folder.rglob("*") if path.is_file())


def texts(ran):
    return [one["text"] for one in ran.json]


def test_nothing_crosses_between_work_and_private(run, home, ledger, repository, tmp_path, monkeypatch):
    diary = repository("diary")
    for folder, word in ((ledger, "walrus"), (diary, "pelican")):
        monkeypatch.chdir(folder)
        git(folder, "commit", "-q", "--allow-empty", "-m", f"Feed the {word}")
        write_session(home, f"old-{folder.name}", f"Count every {word} we have", folder=folder)
        live = write_session(home, f"live-{folder.name}", f"Rename the {word} table", folder=folder)
        hook(payload("Stop", live.stem, folder, live))
        run("remember", f"The {word} ships on Mondays", "--kind", "decision")
        assert run("vault", "sync").status == 0
    assert run("ingest").status == 0

    for folder, own, other in ((ledger, "walrus", "pelican"), (diary, "pelican", "walrus")):
        monkeypatch.chdir(folder)
        found = " ".join(texts(run("search", "walrus pelican", "--json")))
        assert all(f"{verb} {own}" in found for verb in ("Feed the", "Count every", "Rename the", "The"))
        for told in (found, run("brief").out, hook(payload("SessionStart", f"new-{folder.name}", folder))):
            assert (own in told, other in told) == (True, False)
    stop_resident()
    assert [holds(tmp_path / "kept", word) for word in ("walrus", "pelican", "diary")] == [True, False, False]
    assert [holds(home / "backstory", word) for word in ("pelican", "walrus", "ledger")] == [
        True,
        False,
        False,
    ]


def test_a_worktree_follows_its_repository_even_once_it_is_gone(run, home, ledger, tmp_path, monkeypatch):
    git(ledger, "commit", "-q", "--allow-empty", "-m", "Begin")
    git(ledger, "worktree", "add", "-q", tmp_path / "elsewhere")
    monkeypatch.chdir(tmp_path / "elsewhere")
    run("remember", "The walrus ships on Mondays")
    rollout = home / ".codex/sessions/2026/03/02/rollout-a.jsonl"
    rollout.parent.mkdir(parents=True)
    meta = {"id": "a", "cwd": "/gone/ledger", "git": {"repository_url": "https://git.example/team/ledger"}}
    said = {
        "type": "message",
        "role": "user",
        "content": [{"type": "input_text", "text": "Count the walrus"}],
    }
    records = [{"type": "session_meta", "payload": meta}, {"type": "response_item", "payload": said}]
    records.append({"type": "event_msg", "payload": {"type": "user_message", "message": "Count the walrus"}})
    rollout.write_text("".join(json.dumps(one) + "\n" for one in records), encoding="utf-8")

    assert run("ingest", "--words-only", "--json").json["turns"] == 1

    assert len(run("sessions", "--store", "work", "--json").json) == 1
    assert not holds(home / "backstory", "walrus")


def test_a_session_keeps_its_store_when_its_shell_wanders(run, home, ledger):
    run("remember", "The walrus ships on Mondays", "--store", "work", "--kind", "rule")
    transcript = write_session(home, "mine", "Plan the holiday", folder="/diary")

    assert "walrus" not in hook(payload("SessionStart", "mine", ledger, transcript, source="compact"))
    assert "walrus" in hook(payload("SessionStart", "other", ledger))


def test_mapping_a_folder_later_takes_its_new_turns_only(run, home, settle, claude_session):
    start_resident()
    path = claude_session("Count the pelicans", "Nine.", folder="/job/ledger")
    hook(payload("Stop", path.stem, "/job/ledger", path))
    eventually(lambda: run("sessions", "--json").json)
    settle("[stores.work]\npath = '../work'\nfolders = ['/job']")

    claude_session("Count the pelicans", "Nine.", "Count the walruses", "Two.", folder="/job/ledger")
    hook(payload("Stop", path.stem, "/job/ledger", path))

    [session] = eventually(lambda: run("sessions", "--store", "work", "--json").json)
    assert session["turns"] == 2
    assert not holds(home / "backstory", "walrus")


def test_the_nearest_mapping_wins(run, settle, tmp_path, monkeypatch):
    job = tmp_path / "job"
    settle(f"[stores.work]\nfolders = ['{job}/*']\n[stores.private]\nfolders = ['{job}/a/mine']")
    for folder, store in {"job/a/src/deep/er": "work", "job/a/mine/x": "private", "jobs": "private"}.items():
        (tmp_path / folder).mkdir(parents=True)
        monkeypatch.chdir(tmp_path / folder)
        assert [one["name"] for one in run("stores", "--json").json if one["current"]] == [store]


def test_a_pause_covers_a_store_that_is_made_later(run, home, ledger):
    run("pause")
    session = write_session(home, "a", "Count the walruses", folder=ledger)
    late = [
        json.loads(line) | {"timestamp": "2999-01-01T00:00:00Z"} for line in session.read_bytes().splitlines()
    ]
    session.write_text("".join(json.dumps(record) + "\n" for record in late), encoding="utf-8")

    report = run("ingest", "--words-only", "--json").json
    assert (report["files"], report["turns"]) == (1, 0)
    assert run("status", "--store", "work", "--json").json["paused"]


def test_mcp_writes_to_the_store_of_its_folder(run, ledger):
    server = StdioServerParameters(
        command=PROGRAM[0], args=[*PROGRAM[1:], "mcp"], env=dict(os.environ), cwd=ledger
    )

    async def remember():
        async with Client(server) as client:
            await client.call_tool("remember", {"text": "The walrus ships on Mondays"})

    asyncio.run(remember())

    assert run("notes", "--json").json == []
    assert texts(run("notes", "--store", "work", "--json")) == ["The walrus ships on Mondays"]


def test_a_read_only_store_is_searched_and_shown_and_never_changed(run, home, handbook):
    before = handbook.read_bytes()
    for text in ("Deploys go to Fly.io", "Deploys take a minute"):
        run("remember", text)
    transcript = write_session(home, "a", "Count the walruses", folder="/closed/x")

    hits = run("search", "deploys", "--json").json

    assert [hit["store"] for hit in hits] == ["private", "handbook"] * 2
    assert run("show", hits[1]["id"], "--json").json["note"]["text"] == hits[1]["text"]
    assert len(run("search", "deploys", "--limit", 3, "--json").json) == 3
    for words in (["remember", "More"], ["archive", hits[1]["id"]], ["forget", hits[1]["id"], "--yes"]):
        assert "is read-only" in run(*words, "--store", "handbook").err
    assert run("ingest", "--json").json["ignored"] == 1
    assert "two approvals" in hook(payload("SessionStart", "a", "/closed/x", transcript))
    checks = json.loads(run("doctor", "--json").out)["checks"]
    assert [one["state"] for one in checks if one["message"].startswith("handbook:")] == ["ok"]
    stop_resident()
    assert handbook.read_bytes() == before
    assert not holds(home / "backstory", "walrus")
    assert not holds(home / "backstory", "approvals")


@pytest.mark.parametrize(
    "harm", [lambda path: path.write_bytes(b"junk" * 999), lambda path: shutil.rmtree(path.parent)]
)
@pytest.mark.usefixtures("no_resident")
def test_a_broken_attached_store_costs_only_its_hits(run, handbook, harm):
    run("remember", "Deploys go to Fly.io")
    harm(handbook)

    found = run("search", "deploys", "--json")

    assert texts(found) == ["Deploys go to Fly.io"]
    assert "'handbook' was left out" in found.err


def test_a_slow_attached_store_is_left_behind_and_all_share_the_models(run, home, handbook, monkeypatch):
    run("remember", "Deploys go to Fly.io")
    monkeypatch.setattr(attached, "DEADLINE_SECONDS", 0.01)
    with closing(Router.open(home / "backstory", Caller(), models="none")) as router:
        own, other = (router.stores.context(name, Caller()).searcher for name in ("private", "handbook"))
        assert own.models is other.models
        with other._lock:
            threads = threading.active_count()
            for _ in range(3):
                assert [hit.store for hit in router.call("search", list[Hit], query="deploys")] == ["private"]
            assert threading.active_count() <= threads + 1
            assert "did not answer" in router.call("unreached", list[str])[0]
        router.stores.overdue["handbook"].join()
        monkeypatch.setattr(attached, "DEADLINE_SECONDS", 60)

        assert len(router.call("search", list[Hit], query="deploys")) == 3
        assert router.call("unreached", list[str]) == []


def test_a_broken_store_keeps_its_sessions_out_of_the_others(run, home, ledger, tmp_path):
    (tmp_path / "kept").write_text("A file is in the way", encoding="utf-8")
    write_session(home, "a", "Count the walruses", folder=ledger)
    write_session(home, "b", "Count the pelicans", folder="/diary")

    assert run("ingest", "--words-only").status == 1
    assert [holds(home / "backstory", word) for word in ("pelican", "walrus")] == [True, False]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "There is no store 'work'"),
        ("[stores.work]\nattach = ['nope']", "no such store"),
        ("[stores.work]\npath = '.'", "one folder"),
        ("[stores.work]\nfolders = ['/a']\n[stores.b]\nfolders = ['/a/']", "mapped to both"),
        ("[stores.private]\nread_only = true", "takes no"),
    ],
)
def test_unclear_stores_are_refused(run, settle, settings, words):
    settle(settings)
    refused = run("remember", "Prices are in cents", "--store", "work")
    assert (refused.status, words in " ".join(refused.err.split())) == (1, True)
