import json
import sqlite3
from contextlib import closing

from backstory.clients.base import Machine
from backstory.clients.cursor.transcript import READER as cursor_reader
from backstory.clients.opencode.transcript import READER as opencode_reader
from tests.clients.transcripts import CURSOR, Reading, read


def run(path, statement, *values):
    path.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(
            statement, [json.dumps(value) if isinstance(value, dict) else value for value in values]
        )


def test_opencode_parts_wait_until_they_are_finished(tmp_path):
    path = tmp_path / "a #1?/opencode/opencode.db"
    run(path, "CREATE TABLE session AS SELECT 's' id, '/shop' directory, 1 time_created, 1 time_updated")
    run(path, "CREATE TABLE message(id, session_id, time_created, time_updated, data)")
    run(path, "CREATE TABLE part(id, message_id, session_id, time_updated, data)")
    run(path, "INSERT INTO message VALUES ('m', 's', 1, 1, ?)", {"role": "assistant", "time": {"created": 1}})
    run(path, "INSERT INTO part VALUES ('a', 'm', 's', 1, ?)", {"type": "text", "text": "No"})
    run(path, "INSERT INTO part VALUES ('b', 'm', 's', 1, '{broken')")
    assert opencode_reader.find(Machine(tmp_path, {"XDG_DATA_HOME": str(path.parents[1])})) == [path]
    reading = Reading().read(opencode_reader, path)
    assert (reading.said, reading.sessions["s"].folder) == ([], "/shop")

    finished = {"type": "text", "text": "No pears.", "time": {"end": 2}}
    run(path, "UPDATE part SET time_updated = 2, data = ? WHERE id = 'a'", finished)
    reading.read(opencode_reader, path)
    assert (reading.said, reading.skipped.total()) == ([("reply", "assistant", "No pears.")], 1)
    assert not list(opencode_reader.read(path, reading.bookmark))


def test_cursor_bubbles_wait_and_get_the_ids_of_the_transcript_file(tmp_path):
    path = tmp_path / "AppData/Roaming/Cursor/User/globalStorage/state.vscdb"
    run(path, "CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)")
    put = "INSERT INTO cursorDiskKV VALUES (?, ?)"
    headers = [{"bubbleId": "a", "type": 1}, {"bubbleId": "b", "type": 2}]
    run(path, put, "bubbleId:s:a", headers[0] | {"text": "Count the pears"})
    reading = Reading()
    for status, text in (("generating", "No"), ("completed", "No pears.")):
        run(path, put, "composerData:s", {"status": status, "fullConversationHeadersOnly": headers})
        run(path, put, "bubbleId:s:b", headers[1] | {"text": text})
        reading.read(cursor_reader, path)
    assert reading.said == [("prompt", "user", "Count the pears"), ("reply", "assistant", "No pears.")]
    assert reading.turns.keys() < read(cursor_reader, tmp_path / "s.jsonl", CURSOR).turns.keys()
    assert cursor_reader.find(Machine(tmp_path, platform="linux")) == [path]
    assert not list(cursor_reader.read(path, reading.bookmark))
