import json
import socket
import tempfile

import pytest

from backstory.local.resident import stop_resident
from tests.cli.programs import on_a_terminal
from tests.turns import turn

TALK = ("Fix the flaky checkout test", "The checkout test waited on a real clock, and now uses a fake one.")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.usefixtures("no_resident")
def test_setup_wires_ingests_and_shows_the_persons_own_history(run, home, claude_session):
    claude_session(*TALK)
    (home / ".codex").mkdir()
    ran = run("setup", "--yes")

    assert ran.status == 0
    assert "hook claude-code" in (home / ".claude/settings.json").read_text(encoding="utf-8")
    for said in (
        "Took in 2 turns from 1 session",
        "Codex needs one step",
        "Where work stopped in shop",
        TALK[1],
    ):
        assert said in ran.out
    [query] = [line.split()[1:] for line in ran.out.splitlines() if "backstory search" in line]
    assert TALK[0] in run(*query).out

    again = run("setup", "--yes", "--json").json
    assert (again["changes"], again["ingested"]["turns"]) == ([], 0)


@pytest.mark.parametrize("flags", [[], ["--dry-run"], ["--dry-run", "--yes"], ["--json"]])
def test_without_consent_nothing_changes(run, home, claude_session, flags):
    claude_session(*TALK)
    before = files_in(home)
    ran = run("setup", *flags)

    assert "Nothing was changed" in ran.err
    assert ".claude/settings.json" in ran.out
    assert files_in(home) == before


@pytest.mark.parametrize(("answer", "wired"), [("\n", True), ("n\n", False)])
def test_setup_asks_on_a_terminal(home, claude_session, answer, wired):
    claude_session(*TALK)
    status, screen = on_a_terminal("setup", typed=answer)
    assert (status, (home / ".claude/settings.json").exists(), "Reading transcripts" in screen) == (
        0,
        wired,
        wired,
    )
    assert stop_resident() is wired


@pytest.mark.usefixtures("no_resident")
def test_a_refused_config_fails_the_command_after_the_rest_is_done(run, home, claude_session):
    claude_session(*TALK)
    (home / ".gemini").mkdir()
    (broken := home / ".gemini/settings.json").write_text("{not json", encoding="utf-8")
    ran = run("setup", "--yes")

    assert ran.status == 1
    assert str(broken) in ran.err
    assert broken.read_text(encoding="utf-8") == "{not json"
    assert (home / ".claude/settings.json").exists()
    assert len(run("sessions", "--json").json) == 1


@pytest.mark.usefixtures("no_resident")
def test_undo_leaves_the_client_as_it_was_and_keeps_the_store(run, home, claude_session):
    claude_session(*TALK)
    before = files_in(home / ".claude")
    run("setup", "--yes")
    (home / ".codex").mkdir()

    assert "out of 1 client." in run("setup", "--undo", "--yes").out
    assert "Nothing was taken out." in run("setup", "--undo", "--yes").out
    assert files_in(home / ".claude") == before
    assert len(run("sessions", "--json").json) == 1


def test_with_no_client_setup_runs_the_demo(run):
    ran = run("setup")
    assert ran.status == 0
    assert "No coding client was found" in ran.err
    assert "Where work stopped" in ran.out


def test_the_demo_needs_no_network_or_model_and_leaves_nothing(run, home, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it opened a connection"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "no-models"))
    demo = run("demo", "--json").json

    assert "Refund shipping" in demo["brief"]["text"]
    assert "charged twice" in demo["hits"][0]["text"]
    assert not set(demo["query"].split()) & set(demo["hits"][0]["text"].lower().split())
    assert not (home / "backstory").exists()
    assert list(tmp_path.iterdir()) == []


def test_ingest_takes_a_file_into_a_folders_project_once(run, repository, tmp_path):
    path = tmp_path / "turns.jsonl"
    path.write_text(f"{json.dumps(turn('hello'))}\n{{broken\n", encoding="utf-8")
    shop, namesake = repository("shop"), repository("other/shop", "https://git.example/other/shop")
    run("remember", "Deploys go to Fly.io", "--project", shop)

    other = tmp_path / "other.jsonl"
    other.write_bytes(path.read_bytes())
    run("ingest", other, "--project", namesake, "--words-only")
    assert [session["project"] for session in run("sessions", "--json").json] == ["other-shop"]
    first = run("ingest", path, "--project", shop, "--words-only").out
    assert "Took in 1 turn from 1 session" in first
    assert "Skipped 1 record" in first
    assert "Nothing new" in run("ingest", path, "--project", shop).out
    assert len(run("sessions", "--project", shop, "--json").json) == 1
    assert run("ingest", tmp_path / "missing.jsonl").status == 1


def test_a_pause_shows_in_status_and_ingest(run):
    run("pause")
    assert "backstory unpause" in run("status").out
    assert "backstory unpause" in run("ingest", "--words-only").err
    run("unpause")
    assert run("status", "--json").json["paused"] is False
