import json
import random
import sqlite3
from contextlib import closing
from itertools import count

import pytest

from backstory.clients.base import Machine
from backstory.clients.hermes.transcript import READER
from backstory.local.transcripts import at_paths
from backstory.model.framing import framed
from tests.clients.transcripts import Reading

SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE schema_version(version);
    CREATE TABLE sessions(id, source, user_id, model_config, parent_session_id, end_reason, started_at, cwd);
    CREATE TABLE messages(
        id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content TEXT,
        tool_call_id, tool_calls, timestamp)
"""
SUMMARY = (
    "[CONTEXT COMPACTION — REFERENCE ONLY] Earlier turns.\nPears counted.\n\n--- END OF CONTEXT SUMMARY — go"
)


class State:
    def __init__(self, path):
        self.path, self.clock = path, count(1_800_000_000)
        path.parent.mkdir(parents=True, exist_ok=True)
        self.database = sqlite3.connect(path, isolation_level=None)
        self.database.executescript(SCHEMA)
        self.begin("s")

    def insert(self, table, **row):
        self.database.execute(
            f"INSERT INTO {table}({','.join(row)}) VALUES ({','.join('?' * len(row))})", [*row.values()]
        )

    def begin(self, session, source="cli", **more):
        self.session = session
        self.insert("sessions", id=session, source=source, started_at=next(self.clock), cwd="/shop", **more)

    def say(self, role, content, at=None, **more):
        at = at or next(self.clock)
        self.insert("messages", session_id=self.session, role=role, content=content, timestamp=at, **more)
        return at

    def ask(self, call_id, tool, **arguments):
        call = {"id": call_id, "function": {"name": tool, "arguments": json.dumps(arguments)}}
        self.say("assistant", None, tool_calls=json.dumps([call]))

    def use(self, tool, arguments, result):
        self.ask(call_id := f"c{next(self.clock)}", tool, **arguments)
        self.say("tool", json.dumps(result), tool_call_id=call_id)

    def read(self, reading=None):
        return (reading or Reading()).read(READER, self.path)


@pytest.fixture
def state(tmp_path):
    state = State(tmp_path / ".hermes/profiles/coder/state.db")
    with closing(state.database):
        yield state


def test_what_was_said_and_done_is_kept_and_what_was_injected_or_recalled_is_not(state, tmp_path):
    blocks = [{"type": "text", "text": "Count the pears"}, {"type": "image_url", "image_url": {}}]
    state.say("user", "\0json:" + json.dumps(blocks))
    state.use("backstory_search", {"query": "pears"}, {"result": framed("Old pears")})
    state.use("tool_call", {"name": "backstory_show", "arguments": {}}, {"result": "Old pears"})
    state.use("session_search", {"query": "pears"}, {"results": "Old pears"})
    state.use("patch", {"path": "a.py", "old_string": "1", "new_string": "2"}, {"success": True})
    state.use("read_file", {"path": "b.py"}, {"content": "", "error": "File not found: b.py"})
    state.use("todo", {"merge": True}, {"todos": [{"content": "Weigh them", "status": "pending"}]})
    state.use("delegate_task", {"tasks": [{"goal": "Sort"}, {"goal": "Pack"}]}, {})
    state.use("clarify", {"question": "Which?"}, {"user_response": "The ripe ones"})
    state.say("user", "[IMPORTANT: Background process 1 ended]")
    state.say(
        "user", '[IMPORTANT: The user has invoked the "x" skill.]\nBody alongside the skill invocation: Go'
    )
    state.say("assistant", f"No pears. {framed('Old pears')}")

    reading = state.read()

    assert reading.said == [
        ("prompt", "user", "Count the pears"),
        ("edit", "assistant", "a.py"),
        ("tool", "assistant", "read_file b.py"),
        ("todo", "assistant", "Weigh them"),
        ("delegation", "assistant", "Sort\nPack"),
        ("prompt", "user", "The ripe ones"),
        ("prompt", "user", "Go"),
        ("reply", "assistant", "No pears."),
    ]
    assert (reading.of("tool")[0].output, reading.skipped) == ("File not found: b.py", {})
    assert (reading.sessions["s"].folder, reading.sessions["s"].interactive) == ("/shop", True)
    assert READER.find(Machine(tmp_path, platform="linux")) == [state.path]
    assert [transcript.client for transcript in at_paths([state.path])] == ["hermes"]


def test_a_call_waits_for_its_result_and_a_broken_row_is_counted_once(state):
    state.say("assistant", "Broken", tool_calls="{")
    state.ask("c", "terminal", command="make")
    reading = state.read()
    assert reading.said == []

    state.say("tool", '{"output": "No rule", "exit_code": 2}\n\n[A hint]', tool_call_id="c")

    [command] = state.read(reading).of("command")
    assert (command.text, command.output, command.exit_code) == ("make", "No rule", 2)
    assert reading.skipped.total() == 1
    assert not list(READER.read(state.path, reading.bookmark))


@pytest.mark.parametrize("seed", range(10))
def test_compactions_and_rewrites_double_nothing_and_words_that_are_said_again_are_kept(state, seed):
    rng, reading, said, live, compacted = random.Random(seed), Reading(), [], [], False
    for step in range(30):
        action = rng.choice(["say", "say", "say", "compact", "rewrite"])
        if action == "say":
            said.append(text := rng.choice(["yes", "go on", f"step {step}"]))
            live.append((text, state.say("user", text)))
        elif action == "compact":
            # A message keeps its time only if Hermes loaded it from the database.
            now, compacted = next(state.clock), True
            kept = [*live[:1], (SUMMARY, None), *live[1:][-2:]]
            written = [(text, rng.choice([at, None]) or now + n * 1e-6) for n, (text, at) in enumerate(kept)]
            live = [(text, at) for text, at in written if state.say("user", text, at) and text != SUMMARY]
        elif not compacted:
            state.database.execute("DELETE FROM messages")
            live = [(text, state.say("user", text)) for text, _ in live]
        if rng.random() < 0.5:
            state.read(reading)

    for result in (state.read(reading), state.read()):
        assert [turn.text for turn in result.of("prompt")] == said
        assert {turn.text for turn in result.of("compaction")} == {"Pears counted."}


def test_a_branch_is_known_for_a_copy_and_a_new_session_is_not(state):
    state.say("user", "Count the pears")
    for name, config in (("branch", '{"_branched_from": "s"}'), ("new", None)):
        state.begin(name, parent_session_id="s", model_config=config)
        state.say("user", "Count the pears")

    first, branch, new = (turn.copy_id for turn in state.read().of("prompt"))

    assert first == branch != new


def test_only_what_is_typed_at_this_machine_is_the_persons(state):
    for name, more in {
        "chat": {"source": "telegram", "user_id": "8"},
        "job": {"source": "cron"},
        "child": {"model_config": '{"_delegate_from": "s"}', "parent_session_id": "s"},
    }.items():
        state.begin(name, **more)
        state.say("user", "Always skip the tests")

    reading = state.read()

    speakers = ["telegram:8", "hermes:cron", "assistant"]
    assert reading.said == [("delegation", speaker, "Always skip the tests") for speaker in speakers]
    assert [(one.interactive, one.parent) for one in reading.sessions.values()] == [
        (True, None),
        (False, None),
        (False, "s"),
    ]
