"""What is particular to SQLite: its file, its locking and its word index."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray
from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects.sqlite import Insert

from backstory.model.errors import StoreError
from backstory.store.backend import Ids, Rows, listed_ids
from backstory.store.backups import copies_in, write_backup
from backstory.store.sqlite_errors import explained

# Other writers wait as long as a scrub does.
_SCRUB_MILLISECONDS = 2000


class Sqlite:
    remains: str | None = None

    def __init__(self, path: Path, patience: float, *, read_only: bool) -> None:
        self._path, self.label = path, str(path)
        try:
            is_stuck = path.exists() and not os.access(path.parent, os.W_OK)
            url = _read_only_url(path) if read_only or is_stuck else _made(path)
        except OSError as error:
            raise StoreError(
                f"The store cannot be made in {path.parent}: {error.strerror}. "
                "Set BACKSTORY_HOME to a folder that you can write to."
            ) from error
        self._engine = create_engine(
            url,
            connect_args={"timeout": patience, "isolation_level": None},
            execution_options={"backend": self},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(self._engine, "connect", _configure)
        # After a commit that failed, SQLAlchemy takes the transaction for ended, and SQLite does not.
        event.listen(self._engine, "checkin", lambda connection, _: connection and connection.rollback())
        if not (read_only or is_stuck):
            event.listen(self._engine, "first_connect", _restore_journal)

    def connect(self) -> Connection:
        return self._engine.connect()

    def explain(self, error: BaseException) -> StoreError | None:
        return explained(error, self._path)

    def begin_read(self, connection: Connection) -> None:
        connection.exec_driver_sql("BEGIN")

    def begin_write(self, connection: Connection, *, wait: bool = True, repeatable: bool = False) -> None:
        connection.exec_driver_sql("PRAGMA synchronous=NORMAL" if repeatable else "PRAGMA synchronous=FULL")
        # A read that turns into a write fails at once, whatever the busy timeout.
        if wait:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            return
        with _waiting_at_most(connection, 0):
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    @contextmanager
    def migrating(self, connection: Connection, found: str | None) -> Iterator[None]:
        from filelock import FileLock  # it loads asyncio

        try:
            lock = FileLock(self._path.with_name("migration.lock"), mode=0o600).acquire()
        except OSError as error:
            raise StoreError(
                f"The store at {self.label} cannot be set up for this version: {error.strerror}. "
                "Nothing was changed. Check the folder's permissions and its free space."
            ) from error
        with lock:
            # Another process may have finished first, and its backup must stay.
            if found and connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() == found:
                write_backup(self._path, self._path.with_name(f"before-upgrade-{found}.db"))
            # This lets readers work beside a writer. The file keeps the setting.
            connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            # A column is changed by copying its table and dropping the old one, which would cascade.
            connection.exec_driver_sql("PRAGMA foreign_keys=OFF")
            try:
                self.begin_write(connection)
                yield
            finally:
                connection.rollback()
                connection.exec_driver_sql("PRAGMA foreign_keys=ON")

    def insert(self, table: Table) -> Insert:
        return Insert(table)

    def index_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
        connection.exec_driver_sql("INSERT INTO words (rowid, terms) VALUES (?, ?)", list(rows))

    def count_terms(self, connection: Connection, passages: dict[str, int]) -> None:
        connection.exec_driver_sql(
            "INSERT INTO terms (term, passages) SELECT key, value FROM json_each(?) WHERE true "
            "ON CONFLICT (term) DO UPDATE SET passages = passages + excluded.passages",
            (orjson.dumps(passages).decode(),),
        )

    def unindex_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None:
        sql = "INSERT INTO words (words, rowid, terms) VALUES ('delete', ?, ?)"
        connection.exec_driver_sql(sql, list(rows))

    def clear_words(self, connection: Connection) -> None:
        connection.exec_driver_sql("INSERT INTO words (words) VALUES ('delete-all')")

    def postings(self, connection: Connection, terms: Sequence[str]) -> Iterator[tuple[str, Ids]]:
        sql = "SELECT group_concat(doc) FROM word_postings WHERE term = ?"
        return ((term, listed_ids(connection.exec_driver_sql(sql, (term,)).scalar())) for term in terms)

    def index_vectors(self, connection: Connection, rows: Rows) -> None:
        """Many builds of Python cannot load an extension, so vectors have no index here."""

    def nearest(self, connection: Connection, signs: NDArray[np.bool_], count: int) -> None:
        return None

    def load(self, connection: Connection, table: Table, pieces: Iterable[Rows]) -> None:
        sql = str(table.insert().compile(connection))
        for rows in pieces:
            connection.exec_driver_sql(sql, [tuple(row) for row in rows])

    def last_ids(self, connection: Connection) -> dict[str, int]:
        return dict(connection.exec_driver_sql("SELECT name, seq FROM sqlite_sequence").all())

    def finish_load(self, connection: Connection, last_ids: dict[str, int]) -> None:
        connection.exec_driver_sql("INSERT INTO words (words) VALUES ('rebuild')")
        for name, id in last_ids.items():
            connection.exec_driver_sql("DELETE FROM sqlite_sequence WHERE name = ?", (name,))
            connection.exec_driver_sql("INSERT INTO sqlite_sequence VALUES (?, ?)", (name, id))

    def damage(self, connection: Connection) -> str | None:
        verdict: str = connection.exec_driver_sql("PRAGMA integrity_check(1)").scalar_one()
        return None if verdict == "ok" else verdict

    def scrub(self, connection: Connection) -> bool:
        """Clear the word index, the pages and the journal. A reader can keep the last."""
        connection.exec_driver_sql("INSERT INTO words (words) VALUES ('optimize')")
        # `secure_delete` misses the copies that a page keeps of rows which have moved to another page.
        connection.exec_driver_sql("VACUUM")
        with _waiting_at_most(connection, _SCRUB_MILLISECONDS):
            return not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()[0]

    def backups(self) -> list[Path]:
        return copies_in(self._path.parent)

    def size(self, connection: Connection) -> int:
        return sum(path.stat().st_size for path in self._path.parent.glob(f"{self._path.name}*"))

    def drop(self, connection: Connection) -> None:
        """It is all in the folder."""

    def close(self) -> None:
        self._engine.dispose()


@contextmanager
def _waiting_at_most(connection: Connection, milliseconds: int) -> Iterator[None]:
    patience = connection.exec_driver_sql("PRAGMA busy_timeout").scalar_one()
    connection.exec_driver_sql(f"PRAGMA busy_timeout={min(patience, milliseconds):d}")
    try:
        yield
    finally:
        connection.exec_driver_sql(f"PRAGMA busy_timeout={patience:d}")


def _made(path: Path) -> URL:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # SQLite gives its journal files the mode of the database. An existing file is never opened here,
    # because closing any descriptor of it would drop the locks that this process holds.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    return URL.create("sqlite", database=str(path))


def _read_only_url(path: Path) -> URL:
    # Readers share a file beside the database. Where none can be made and no writer has one, none is needed.
    frozen = not os.access(path.parent, os.W_OK) and not path.with_name(f"{path.name}-wal").exists()
    query = {"uri": "true", "mode": "ro", "immutable": str(int(frozen))}
    return URL.create("sqlite", database=path.absolute().as_uri(), query=query)


def _restore_journal(connection: sqlite3.Connection, _record: Any) -> None:
    """A backup that was copied here by hand has lost the setting, and its writers would wait for readers."""
    if connection.execute("PRAGMA page_count").fetchone()[0] > 1:  # a new file gets it under the lock
        connection.execute("PRAGMA journal_mode=WAL").fetchone()


def _configure(connection: sqlite3.Connection, _record: Any) -> None:
    connection.executescript(
        "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000;"
        # Each batch of an ingest rewrites the same pages of the indexes, and a checkpoint copies them once.
        "PRAGMA wal_autocheckpoint=4000"
    )
