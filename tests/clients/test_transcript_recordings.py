"""The readers on what the real clients wrote."""

import importlib
import json
import sqlite3
from contextlib import closing

import pytest

from backstory.clients.base import Machine
from tests.clients.transcripts import Reading


def reader_of(client):
    return importlib.import_module(f"backstory.clients.{client.replace('-', '_')}.transcript").READER


@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli", "opencode"])
def test_the_sample_story_is_kept_without_injections(shared, tmp_path, client):
    path = shared / "clients/samples" / client / "transcript.jsonl"
    if client == "opencode":
        tables = json.loads(path.with_name("db-rows.json").read_bytes())
        with closing(sqlite3.connect(path := tmp_path / "opencode.db")) as database, database:
            for name, rows in tables.items():
                database.execute(f"CREATE TABLE {name}({', '.join(rows[0])})")
                database.executemany(f"INSERT INTO {name} VALUES (:{', :'.join(rows[0])})", rows)
    reading = Reading().read(reader_of(client), path)
    assert [turn.form for turn in reading.turns.values()][:5] == [
        "prompt",
        "command",
        "edit",
        "command",
        "reply",
    ]
    assert reading.said[0][2] == "check.sh fails, please fix it"
    assert [turn.exit_code for turn in reading.of("command")] == [1, 0]
    assert not reading.skipped
    assert "MEM-" not in repr(reading) and "Recalled:" not in repr(reading)


def test_codex_code_mode_gives_its_commands(shared):
    reading = Reading().read(reader_of("codex"), shared / "clients/samples/codex/transcript-code-mode.jsonl")
    assert [(turn.text, turn.exit_code) for turn in reading.of("command")] == [("sh nope.sh", 2)]
    assert "Recalled:" not in repr(reading)


def test_every_real_session_with_a_message_is_found(shared, real_home):
    rows = [
        json.loads(line) for line in (shared / "data/transcripts/manifest.jsonl").read_bytes().splitlines()
    ]
    found = set()
    for reader in map(reader_of, {row["client"] for row in rows}):
        for path in reader.find(Machine(real_home)):
            reading = Reading().read(reader, path)
            assert not reading.skipped
            assert all(session.folder for session in reading.sessions.values())
            found |= reading.sessions.keys()
    assert found == {
        row["session"]
        for row in rows
        if b'"message":' in (real_home / row["path"]).read_bytes() or not row["path"].endswith(".jsonl")
    }
