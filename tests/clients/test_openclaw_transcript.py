import json
import random
import sqlite3
from contextlib import closing

import pytest
import zstandard

from backstory.clients.base import Machine
from backstory.clients.lines import LINE_LIMIT
from backstory.clients.openclaw.transcript import READER
from backstory.clients.records import MISSHAPEN, TOO_LONG
from backstory.local.transcripts import at_paths
from backstory.model.framing import framed
from tests.clients.transcripts import TIME, Reading, jsonl, read

HEADER = {"type": "session", "id": "s", "timestamp": TIME, "cwd": "/shop"}
SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE session_windows AS SELECT 's' session_id, 'agent:main:cron:1' session_key;
    CREATE TABLE transcript_events(
        session_id, seq, created_at, event_json, event_zstd, PRIMARY KEY (session_id, seq))
"""
ENVELOPE = 'Conversation info (untrusted metadata):\n```json\n{"sender": "8"}\n```\n\n'


def entries(*messages):
    return [HEADER] + [
        {"type": "message", "id": f"e{number}", "timestamp": TIME, "message": message}
        for number, message in enumerate(messages)
    ]


def user(text, **more):
    return {"role": "user", "content": text, **more}


def used(tool, arguments, output="", **more):
    call = {"type": "toolCall", "id": tool, "name": tool, "arguments": arguments}
    result = {"role": "toolResult", "toolCallId": tool, "content": [{"type": "text", "text": output}], **more}
    return {"role": "assistant", "content": [call]}, result


SESSION = [
    *entries(
        user(f"[Sun 2026-03-01 10:00 UTC] {framed('Old pears')}\n\nCount the pears"),
        *used("tool_call", {"id": "mcp:bundle-mcp:backstory__search", "args": {}}, "Old pears"),
        *used("exec", {"command": "make"}, "No rule\n\n(Command exited with code 2)"),
        *used("edit", {"path": "a.py", "edits": [{"oldText": "1", "newText": "2"}]}),
        *used("read", {"path": "b.py"}, "{}", isError=True, details={"error": "File not found"}),
        {
            "role": "assistant",
            "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "None."}],
        },
        user("[OpenClaw heartbeat poll]"),
        {"role": "assistant", "content": "HEARTBEAT_OK"},
    ),
    {"type": "custom", "id": "x"},
    {"type": "compaction", "id": "y", "timestamp": TIME, "summary": "Pears counted."},
]
SAID = [
    ("prompt", "user", "Count the pears"),
    ("command", "assistant", "make"),
    ("edit", "assistant", "a.py"),
    ("tool", "assistant", "read b.py"),
    ("reply", "assistant", "None."),
    ("compaction", "assistant", "Pears counted."),
]


@pytest.fixture
def path(tmp_path):
    (folder := tmp_path / ".openclaw/agents/main/agent").mkdir(parents=True)
    return folder / "openclaw-agent.sqlite"


@pytest.fixture
def database(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(SCHEMA)
        yield database


def append(database, seq, entry, *, packed=False, session="s"):
    text = json.dumps(entry)
    data = [None, zstandard.compress(text.encode())] if packed else [text, None]
    database.execute("INSERT INTO transcript_events VALUES (?, ?, 1, ?, ?)", [session, seq, *data])


def test_an_older_file_gives_what_was_said_and_done_and_nothing_injected(tmp_path):
    reading = read(READER, tmp_path / "s.jsonl", SESSION)

    assert (reading.said, reading.skipped, reading.sessions["s"].folder) == (SAID, {}, "/shop")
    results = [(turn.output, turn.exit_code) for turn in reading.of("command") + reading.of("tool")]
    assert results == [("No rule", 2), ("File not found", 1)]
    assert reading.of("edit")[0].diff.endswith("-1\n+2")


@pytest.mark.parametrize("seed", range(5))
def test_the_database_and_the_file_give_the_same_turns_however_they_grow(database, path, tmp_path, seed):
    rng, file, of_database, of_file = random.Random(seed), tmp_path / "s.jsonl", Reading(), Reading()
    for seq, entry in enumerate(SESSION):
        append(database, seq, entry, packed=rng.random() < 0.5)
        file.write_bytes(jsonl(SESSION[: seq + 1]))
        if rng.random() < 0.5 or entry is SESSION[-1]:
            of_database.read(READER, path)
            of_file.read(READER, file)

    assert (of_database.said, of_database.turns) == (SAID, of_file.turns)
    assert (of_database.sessions["s"].folder, of_database.sessions["s"].interactive) == ("/shop", False)
    assert not list(READER.read(path, of_database.bookmark))


def test_a_session_that_takes_the_rows_of_a_deleted_one_is_read(database, path):
    reading = Reading()
    for name in "st":
        database.execute("DELETE FROM transcript_events")
        for seq, entry in enumerate(entries(user(f"Session {name}"))):
            append(database, seq, entry, session=name)
        reading.read(READER, path)

    assert [turn.text for turn in reading.of("prompt")] == ["Session s", "Session t"]


def test_a_damaged_row_and_one_that_unpacks_past_the_limit_are_counted(database, path):
    for seq, packed in enumerate([b"not zstd", zstandard.compress(b" " * (LINE_LIMIT + 1))], 1):
        database.execute("INSERT INTO transcript_events VALUES ('s', ?, 1, NULL, ?)", [seq, packed])
    append(database, 3, entries(user("Still here"))[1])

    reading = Reading().read(READER, path)

    assert (reading.said, reading.skipped) == (
        [("prompt", "user", "Still here")],
        {MISSHAPEN: 1, TOO_LONG: 1},
    )


@pytest.mark.parametrize(
    ("message", "form", "speaker"),
    [
        (user(f"{ENVELOPE}Hello", __openclaw={"senderIsOwner": True, "senderId": "7"}), "prompt", "user"),
        (user("Hello", __openclaw={"senderIsOwner": False, "senderId": "8"}), "delegation", "chat:8"),
        (user("Hello", __openclaw={"senderId": "8"}), "delegation", "chat:8"),
        (user(f"{ENVELOPE}Hello"), "delegation", "chat:unknown"),
        (user("Hello", provenance={"kind": "inter_session"}), "delegation", "assistant"),
    ],
)
def test_only_the_owners_words_are_the_persons(tmp_path, message, form, speaker):
    assert read(READER, tmp_path / "s.jsonl", entries(message)).said == [(form, speaker, "Hello")]


def test_sessions_are_found_and_recognised_but_not_deleted_ones_or_traces(database, path, tmp_path):
    folder = path.parents[1] / "sessions"
    kept = [folder / name for name in ("a.jsonl", "b.jsonl.reset.2026-03-01T10-00-00.000Z")]
    for file in (*kept, folder / "a.trajectory.jsonl", folder / "c.jsonl.deleted.2026-03-01T10-00-00.000Z"):
        read(READER, file, SESSION)

    assert sorted(READER.find(Machine(tmp_path))) == [path, *kept]
    assert [transcript.client for transcript in at_paths([path, *kept])] == ["openclaw"] * 3
