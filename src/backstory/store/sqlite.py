"""What is particular to SQLite: its file, its locking and its word index."""

import os
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.dialects.sqlite import insert

__all__ = ["insert"]

FILE_NAME = "backstory.db"


def open_engine(path: Path, patience: float) -> Engine:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its journal files the mode of the database. An existing file is never opened here,
    # because closing any descriptor of it would drop the locks that this process holds.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return _engine(URL.create("sqlite", database=str(path)), patience)


def open_read_only(path: Path, patience: float) -> Engine:
    # Readers share a file beside the database. Where none can be made and no writer has one, none is needed.
    frozen = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    query = {"uri": "true", "mode": "ro", "immutable": str(int(frozen))}
    return _engine(URL.create("sqlite", database=path.absolute().as_uri(), query=query), patience)


def _engine(url: URL, patience: float) -> Engine:
    engine = create_engine(
        url,
        connect_args={"timeout": patience, "isolation_level": None},
        hide_parameters=True,
        max_overflow=-1,
    )
    event.listen(engine, "connect", _configure)
    return engine


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000"
    )


def prepare(connection: Connection) -> None:
    """Let readers work beside a writer. The file keeps this setting."""
    connection.exec_driver_sql("PRAGMA journal_mode=WAL")


def await_disk(connection: Connection, waits: bool) -> None:
    connection.exec_driver_sql("PRAGMA synchronous=FULL" if waits else "PRAGMA synchronous=NORMAL")


def begin(connection: Connection, *, write: bool, wait: bool = True) -> None:
    if wait:
        # A read that turns into a write fails at once, whatever the busy timeout.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")
        return
    patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
    connection.exec_driver_sql("PRAGMA busy_timeout=0")
    try:
        begin(connection, write=write)
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={patience:d}")


def index_words(connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
    connection.exec_driver_sql("INSERT INTO words (rowid, terms) VALUES (?, ?)", list(rows))


def unindex_words(connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
    connection.exec_driver_sql("INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)", list(rows))


def postings(connection: Connection, term: str) -> NDArray[np.int64]:
    """Return the id of a passage for each time that it holds the term."""
    # One string is many times cheaper to fetch than a row for each occurrence.
    sql = "SELECT group_concat(doc) FROM word_postings WHERE term = ?"
    return _ids(connection.exec_driver_sql(sql, (term,)).scalar())


def _ids(listed: str | None) -> NDArray[np.int64]:
    return np.fromstring(listed or "", dtype=np.int64, sep=",")


def scrub(connection: Connection) -> bool:
    """Clear deleted text from the word index, the pages and the journal. False if a reader kept the last."""
    connection.exec_driver_sql("INSERT INTO words (words) VALUES ('optimize')")
    # `secure_delete` misses the copies that a page keeps of rows which have moved to another page.
    connection.exec_driver_sql("VACUUM")
    return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]


def back_up(connection: Connection, target: Path) -> None:
    target.unlink(missing_ok=True)
    target.touch(mode=0o600)
    connection.exec_driver_sql("VACUUM INTO ?", (str(target),))
