"""OpenCode's database: sessions, their messages, and the parts of those, which change in place."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json, Machine, Reader
from backstory.clients.calls import Result, call_turns, command_turn
from backstory.clients.database import batches, has_tables, read_only
from backstory.clients.edits import indexed_hunks
from backstory.clients.lines import LINE_LIMIT
from backstory.clients.opencode.hooks import data_folder
from backstory.clients.records import (
    TOO_LONG,
    UnknownRecordError,
    counted,
    decode,
    digest,
    integer,
    mapping,
    moment,
    required,
    string,
    texts,
)
from backstory.clients.speech import Origin
from backstory.model.history import ASSISTANT, SUBAGENT, USER, SessionSource, Turn

_BOOKKEEPING = (
    "reasoning",
    "step-start",
    "step-finish",
    "patch",
    "snapshot",
    "file",
    "agent",
    "retry",
    "compaction",
)
# Several processes write, so a row may be committed a while after the time that it carries.
_OVERLAP_MS = 10_000

_SESSIONS = """
    SELECT * FROM session WHERE id IN (SELECT session_id FROM message) AND (
        time_updated >= :since
        OR id IN (SELECT session_id FROM message WHERE time_updated >= :since)
        OR id IN (SELECT session_id FROM part WHERE time_updated >= :since OR rowid > :row))
    ORDER BY time_created, id"""
_PARTS = """
    SELECT part.id, part.rowid AS row, message.data AS message,
        CASE WHEN length(part.data) <= :limit THEN part.data END AS data
    FROM part JOIN message ON message.id = part.message_id
    WHERE part.session_id = :session
        AND (part.time_updated >= :since OR message.time_updated >= :since OR part.rowid > :row)
    ORDER BY message.time_created, message.id, part.id"""


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    with read_only(path) as database:
        after = _position(database)
        if after == bookmark:
            return
        # A deleted row's number is given out again, and a replaced database has other rows altogether.
        anchor = database.execute("SELECT id FROM part WHERE rowid = ?", [bookmark.get("row")]).fetchone()
        resumed = anchor and anchor[0] == bookmark.get("part")
        changed = (
            {"since": bookmark["time"] - _OVERLAP_MS, "row": bookmark["row"]}
            if resumed
            else {"since": 0, "row": 0}
        )
        skipped: Counter[str] = Counter()
        sessions = (_session(dict(row)) for row in database.execute(_SESSIONS, changed).fetchall())
        with_turns = ((session, _turns(database, session, changed, skipped)) for session in sessions)
        yield from batches(with_turns, bookmark, after, skipped)


def _position(database: sqlite3.Connection) -> Json:
    tables = [
        database.execute(
            f"SELECT max(CAST(time_updated AS INTEGER)), total(time_updated) FROM {table}"
        ).fetchone()
        for table in ("session", "message", "part")
    ]
    row, part = database.execute("SELECT rowid, id FROM part ORDER BY rowid DESC LIMIT 1").fetchone() or (
        0,
        None,
    )
    newest = max(table[0] or 0 for table in tables)
    return {"time": newest, "mark": digest(*(table[1] for table in tables)), "row": row, "part": part}


def _session(row: Json) -> SessionSource:
    parent, title = string(row.get("parent_id")), string(row.get("title"))
    # `opencode run` forbids questions, as nobody is there to answer them.
    unattended = '"permission":"question","pattern":"*","action":"deny"' in str(row.get("permission"))
    return SessionSource(
        "opencode",
        str(row["id"]),
        string(row.get("directory")),
        title=None if title and title.startswith(("New session - ", "Child session - ")) else title,
        interactive=not (parent or unattended),
        parent=parent,
        time=moment(row["time_created"]),
    )


def _turns(
    database: sqlite3.Connection, session: SessionSource, changed: Json, skipped: Counter[str]
) -> Iterator[Turn]:
    for row in database.execute(_PARTS, changed | {"session": session.source_id, "limit": LINE_LIMIT}):
        problems = skipped if row["row"] > changed["row"] else Counter[str]()
        if row["data"] is None:
            problems[TOO_LONG] += 1
            continue
        turns: list[Turn] = []
        with counted(problems):
            message, part = decode(row["message"]), decode(row["data"])
            origin = _origin(session, row, message, part)
            if part["type"] == "tool":
                turns = _call(database, origin, message, part)
            else:
                turns = _spoken(session, origin, message, part)
        yield from turns


def _origin(session: SessionSource, row: sqlite3.Row, message: Json, part: Json) -> Origin:
    created, call_id = message["time"]["created"], string(part.get("callID"))
    # A fork copies messages under new ids, with the times at which they were first made.
    copy_id = digest(created, call_id or part.get("text") or part.get("prompt"))
    time = moment(created)
    agent = SUBAGENT if session.parent else ASSISTANT
    return Origin(required(row["id"]), time, copy_id, agent, model=string(message.get("modelID")))


def _spoken(session: SessionSource, origin: Origin, message: Json, part: Json) -> list[Turn]:
    if part["type"] == "subtask":
        return origin.said("delegation", required(part["prompt"]))
    if part["type"] in _BOOKKEEPING or part.get("synthetic") or part.get("ignored"):
        return []
    if part["type"] != "text":
        raise UnknownRecordError
    text = required(part["text"])
    if message["role"] == "user":
        if session.parent:
            return origin.said("delegation", text, speaker=ASSISTANT)
        if not session.interactive and len(text) > 1 and text[0] == text[-1] == '"':
            text = text[1:-1].replace('\\"', '"')  # `opencode run` quotes its argument
        return origin.said("prompt", text, speaker=USER)
    if not (mapping(part.get("time")).get("end") or message["time"].get("completed") or message.get("error")):
        return []
    return origin.said("compaction" if message.get("summary") is True else "reply", text)


def _call(database: sqlite3.Connection, origin: Origin, message: Json, part: Json) -> list[Turn]:
    name, state = required(part["tool"]), part["state"]
    if state["status"] not in ("completed", "error"):
        return []
    arguments, details = mapping(state.get("input")), mapping(state.get("metadata"))
    if state["status"] == "error":
        error = string(state.get("error")) or ""
        if error.removeprefix("Error: ").startswith("The user rejected permission"):
            return origin.said("prompt", error.partition("feedback:")[2], speaker=USER)
        return call_turns(origin, name, arguments, Result(error, 1))
    if name == "question":
        answers = (text for answer in details.get("answers", ()) for text in texts(answer))
        return origin.said("prompt", "\n".join(answers), speaker=USER)
    # Plugins append to `output`, but not to the copy in `metadata`.
    output = required(details.get("output", state.get("output", "")))
    if name != "bash":
        return call_turns(origin, name, arguments, Result(output, 0, indexed_hunks(details.get("diff"))))
    by_hand = "SELECT 1 FROM part WHERE message_id = ? AND data LIKE '%tool was executed by the user%'"
    typed = "exit" not in details and database.execute(by_hand, [string(message.get("parentID"))]).fetchone()
    result = Result(output, integer(details.get("exit")))
    return [command_turn(origin, arguments["command"], result, speaker=USER if typed else None)]


def _find(machine: Machine) -> list[Path]:
    return sorted(data_folder(machine).glob("opencode*.db"))


READER = Reader(2, _find, lambda path: has_tables(path, "session", "message", "part"), _read)
