"""OpenClaw's transcripts: a database for each agent, and the JSON Lines files of older versions."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json, Machine, Reader
from backstory.clients.database import appended_since, batches, has_tables, read_only
from backstory.clients.lines import LINE_LIMIT, first_records
from backstory.clients.log import WAITING_CALLS, Log, oldest_first
from backstory.clients.openclaw.entries import calls_in, entry_turns
from backstory.clients.openclaw.hooks import state_folder
from backstory.clients.records import TOO_LONG, counted, decode, mapping, moment, string
from backstory.model.history import SessionSource, Turn

# A reset keeps the old session's file under a longer name.
_SESSION_FILE = re.compile(r"[^.]+\.jsonl(?:\.reset\..+Z)?")
_UNATTENDED = re.compile(r":(?:subagent|cron|hook):")

_PLACE = "SELECT rowid, session_id, seq, created_at FROM transcript_events"
_CHANGED = """
    SELECT session_id, min(seq) FROM transcript_events NOT INDEXED WHERE rowid > ?
    GROUP BY session_id ORDER BY min(rowid)"""
_EVENTS = "SELECT * FROM transcript_events WHERE session_id = ? AND seq >= ? ORDER BY seq"


class Transcript(Log):
    def session(self) -> SessionSource | None:
        return _session(self.path.name.partition(".")[0], self.held.get("header")) if self.state else None

    def turns(self, record: Json) -> list[Turn]:
        if record["type"] == "session":
            self.held.keep("header", record)
        elif record["type"] == "message":
            self.state["begun"] = True
        for call_id in calls_in(record):
            self.held.keep(f"call:{call_id}", record)
        for unanswered in self.held.named("call:")[:-WAITING_CALLS]:
            self.held.drop(f"call:{unanswered}")
        return entry_turns(record, lambda call_id: calls_in(self.held.take(f"call:{call_id}")).get(call_id))


def _session(name: str, header: Json, key: str | None = None) -> SessionSource:
    return SessionSource(
        "openclaw",
        string(header.get("id")) or name,
        string(header.get("cwd")),
        interactive=None if key is None else not _UNATTENDED.search(key),
        time=moment(header.get("timestamp")),
    )


def _read_database(path: Path, bookmark: Json) -> Iterator[Batch]:
    with read_only(path) as database:
        since, after = appended_since(database, _PLACE, bookmark)
        if after == bookmark:
            return
        changed = database.execute(_CHANGED, [since]).fetchall()
        skipped: Counter[str] = Counter()
        sessions = ((_stored(database, name), _turns(database, name, seq, skipped)) for name, seq in changed)
        yield from batches(sessions, bookmark, after, skipped)


def _stored(database: sqlite3.Connection, name: str) -> SessionSource:
    header: Json = {}
    with counted(Counter()):  # it is counted when the session's rows are read
        header = _entry(database.execute(_EVENTS, [name, 0]).fetchone()) or {}
    window = database.execute(
        "SELECT session_key FROM session_windows WHERE session_id = ?", [name]
    ).fetchone()
    return _session(name, header | {"id": name}, window and str(window[0]))


def _turns(database: sqlite3.Connection, name: str, first: int, skipped: Counter[str]) -> Iterator[Turn]:
    calls: dict[str, Json] = {}
    # From a little further back, where the calls are that new results answer.
    for row in database.execute(_EVENTS, [name, first - WAITING_CALLS]):
        turns: list[Turn] = []
        problems = skipped if row["seq"] >= first else Counter[str]()
        with counted(problems):
            if (entry := _entry(row)) is None:
                problems[TOO_LONG] += 1
                continue
            calls.update(calls_in(entry))
            if row["seq"] >= first:
                turns = entry_turns(entry, lambda call_id: calls.pop(call_id, None))
        yield from turns


def _entry(row: sqlite3.Row) -> Json | None:
    """None past the size limit."""
    data = row["event_json"] or _unpacked(row["event_zstd"])
    return mapping(decode(data)) if len(data) <= LINE_LIMIT else None


def _unpacked(packed: bytes) -> bytes:
    import zstandard  # a hook loads every client, and few have this one

    try:
        return zstandard.ZstdDecompressor().stream_reader(packed).read(LINE_LIMIT + 1)
    except zstandard.ZstdError as error:
        raise ValueError("not zstd") from error


def _is_database(path: Path) -> bool:
    return path.suffix.lower() in (".sqlite", ".db")


def _find(machine: Machine) -> list[Path]:
    agents = state_folder(machine) / "agents"
    logs = (path for path in agents.glob("*/sessions/*.jsonl*") if _SESSION_FILE.fullmatch(path.name))
    return [*oldest_first(logs), *sorted(agents.glob("*/agent/openclaw-agent.sqlite"))]


def _recognises(path: Path) -> bool:
    if _is_database(path):
        return has_tables(path, "transcript_events", "session_windows")
    return any(record.get("type") == "session" and "cwd" in record for record in first_records(path, 5))


def _read(path: Path, bookmark: Json) -> Iterator[Batch]:
    return _read_database(path, bookmark) if _is_database(path) else Transcript.read(path, bookmark)


READER = Reader(1, _find, _recognises, _read)
