"""Hermes's database: sessions and their messages, which compacting, retrying and branching write again."""

import sqlite3
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json, Machine, Reader
from backstory.clients.database import appended_since, batches, has_tables, read_only
from backstory.clients.hermes.hooks import homes
from backstory.clients.hermes.messages import SUMMARY_MARKS, call, spoken
from backstory.clients.lines import LINE_LIMIT
from backstory.clients.records import TOO_LONG, counted, decode, digest, mapping, moment, string
from backstory.clients.speech import Origin
from backstory.model.history import ASSISTANT, SUBAGENT, SessionSource, Turn

_TYPED_HERE = ("cli", "tui", "desktop", "acp")
_UNATTENDED = ("cron", "subagent", "tool", "webhook")
# A compaction writes its summary and the messages that it keeps with times a microsecond apart.
_SAME_WRITE_SECONDS = 0.01

_CHANGED = """
    SELECT * FROM sessions WHERE id IN (SELECT session_id FROM messages WHERE id > ?)
    ORDER BY started_at, id"""
_MESSAGES = """
    SELECT id, role, tool_call_id, tool_calls, timestamp, length(CAST(content AS BLOB)) > :limit AS too_long,
        CASE WHEN length(CAST(content AS BLOB)) <= :limit AND (role != 'tool' OR id > :row)
            THEN content END AS content
    FROM messages WHERE session_id = :session ORDER BY id"""
_SUMMARIES = """
    SELECT CAST(timestamp AS REAL) FROM messages
    WHERE session_id = ? AND role != 'tool' AND (instr(content, ?) OR instr(content, ?)) ORDER BY 1"""


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    with read_only(path) as database:
        since, after = appended_since(database, "SELECT id, session_id, timestamp FROM messages", bookmark)
        if after == bookmark:
            return
        skipped: Counter[str] = Counter()
        rows = [dict(row) for row in database.execute(_CHANGED, [since])]
        sessions = ((_session(row), _turns(database, row, since, skipped)) for row in rows)
        yield from batches(sessions, bookmark, after, skipped)


def _delegator(session: Json) -> str | None:
    by_source = session["source"] == "subagent" and session.get("parent_session_id")
    return string(mapping(session.get("model_config")).get("_delegate_from") or by_source)


def _session(row: Json) -> SessionSource:
    return SessionSource(
        "hermes",
        str(row["id"]),
        string(row.get("cwd")),
        title=string(row.get("title")),
        interactive=not (_delegator(row) or row["source"] in _UNATTENDED),
        parent=_delegator(row),
        time=moment(row["started_at"]),
    )


def _asker(session: Json) -> str | None:
    """Return who speaks as the user, where that is not known to be the person at this machine."""
    if _delegator(session):
        return ASSISTANT
    if sender := session.get("user_id"):
        return f"{session['source']}:{sender}"
    return None if session["source"] in _TYPED_HERE else f"hermes:{session['source']}"


def _original(database: sqlite3.Connection, session: Json) -> str:
    """Return the session from which this one was branched or compacted, however many times."""
    seen = {session["id"]}
    while not _delegator(session) and (parent_id := session.get("parent_session_id")) not in seen:
        parent = database.execute("SELECT * FROM sessions WHERE id = ?", [parent_id]).fetchone()
        branched = "_branched_from" in mapping(session.get("model_config"))
        if parent is None or not (branched or dict(parent).get("end_reason") in ("compression", "branched")):
            break
        seen.add(parent_id)
        session = dict(parent)
    return str(session["id"])


class _Identities:
    """Names messages by their words and how often those came before, since a copy gets a new row number."""

    def __init__(self, compactions: list[float]) -> None:
        self._compactions = compactions
        self._times: dict[str, set[float]] = {}

    def of(self, row: sqlite3.Row) -> str | None:
        """None for a copy of an earlier message."""
        words = digest(row["role"], row["tool_call_id"] if row["role"] == "tool" else row["content"])
        times, time = self._times.setdefault(words, set()), float(row["timestamp"])
        if time in times or (times and self._is_compaction(time)):
            return None
        times.add(time)
        return f"{words}-{len(times)}"

    def _is_compaction(self, time: float) -> bool:
        at = bisect_left(self._compactions, time - _SAME_WRITE_SECONDS)
        return at < len(self._compactions) and self._compactions[at] <= time + _SAME_WRITE_SECONDS


def _turns(database: sqlite3.Connection, session: Json, since: int, skipped: Counter[str]) -> Iterator[Turn]:
    identities = _Identities(
        [row[0] for row in database.execute(_SUMMARIES, [session["id"], *SUMMARY_MARKS])]
    )
    original, asker = _original(database, session), _asker(session)
    agent = SUBAGENT if _delegator(session) else ASSISTANT
    branch, model = string(session.get("git_branch")), string(session.get("model"))
    asked: dict[str, Json] = {}
    for row in database.execute(_MESSAGES, {"session": session["id"], "row": since, "limit": LINE_LIMIT}):
        turns: list[Turn] = []
        with counted(skipped if row["id"] > since else Counter()):
            asked |= {one["id"]: one["function"] for one in decode(row["tool_calls"] or "[]")}
            name, function = identities.of(row), asked.pop(row["tool_call_id"], None)
            if name is None or row["id"] <= since:
                continue
            origin = Origin(name, moment(row["timestamp"]), f"{original}:{name}", agent, None, branch, model)
            if row["too_long"]:
                skipped[TOO_LONG] += 1
            elif row["role"] != "tool":
                turns = spoken(origin, row["role"], row["content"], asker)
            elif function:
                turns = call(origin, function, row["content"], asker)
        yield from turns


def _find(machine: Machine) -> list[Path]:
    return [home / "state.db" for home in homes(machine) if (home / "state.db").is_file()]


READER = Reader(1, _find, lambda path: has_tables(path, "sessions", "messages", "schema_version"), _read)
