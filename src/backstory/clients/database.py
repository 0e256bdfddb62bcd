"""Reading a client's own SQLite database, which holds many sessions, without writing to it."""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from backstory.clients.base import Batch, Json
from backstory.clients.log import BATCH_BYTES, BATCH_TURNS
from backstory.clients.records import SHAPE_ERRORS, digest, required
from backstory.model.errors import InputError
from backstory.model.history import SessionSource, Turn


@contextmanager
def read_only(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:
            database.row_factory = sqlite3.Row
            database.text_factory = lambda data: data.decode("utf-8", "replace")
            yield database
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path}: {error}. If its client is busy with it, try again.") from error
    except (*SHAPE_ERRORS, OverflowError) as error:  # SQLite lets any column hold any type
        raise InputError(f"{path} is not laid out as its client lays it out. Upgrade Backstory.") from error


def has_tables(path: Path, *names: str) -> bool:
    try:
        with read_only(path) as database:
            return {row[0] for row in database.execute("SELECT name FROM sqlite_master")} >= set(names)
    except InputError:
        return False


def appended_since(database: sqlite3.Connection, rows: str, bookmark: Json) -> tuple[int, Json]:
    """Return the row after which to read, and the next bookmark. `rows` selects a rowid and what marks it."""

    def place(clause: str, *values: object) -> Json:
        row = database.execute(f"{rows} {clause}", values).fetchone()
        return {"row": row[0], "mark": digest(*row)} if row else {"row": 0}

    # A deleted row's number may be given out again, and a replaced database has other rows altogether.
    resumed = place("WHERE rowid = ?", bookmark.get("row")) == bookmark
    return bookmark["row"] if resumed else 0, place("ORDER BY rowid DESC LIMIT 1")


def batches(
    sessions: Iterable[tuple[SessionSource, Iterable[Turn]]], before: Json, after: Json, skipped: Counter[str]
) -> Iterator[Batch]:
    """Only the last batch moves the bookmark, since rows are not read in the order in which they changed."""
    current: SessionSource | None = None
    turns: list[Turn] = []
    for session, its_turns in sessions:
        required(session.source_id)  # the store would fail on it, which ends the whole ingest
        if current:
            yield Batch(current, turns, before)
        current, turns, size = session, [], 0
        for turn in its_turns:
            if len(turns) >= BATCH_TURNS or size >= BATCH_BYTES:
                yield Batch(current, turns, before)
                turns, size = [], 0
            turns.append(turn)
            size += len(turn.text)
    yield Batch(current, turns, after, skipped)
