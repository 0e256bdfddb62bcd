"""What differs between SQLite and PostgreSQL. All other store code is the same for both."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Table
from sqlalchemy.dialects.sqlite import Insert

from backstory.model.errors import BackstoryError, InputError
from backstory.model.extras import extra_command
from backstory.model.locations import Location

FILE_NAME = "backstory.db"
# The coarse vectors, which every passage has and a database may index.
INDEXED_MODEL, INDEXED_WIDTH = "wordllama/l2_supercat_256", 256

Ids = NDArray[np.int64]
Rows = Sequence[Sequence[Any]]


class Backend(Protocol):
    label: str
    """Where the store is, without a password."""
    remains: str | None
    """What `scrub` cannot reach, as a sentence."""

    def connect(self) -> AbstractContextManager[Connection]:
        """Lend a connection that is in no transaction, and whose `backend_of` is this."""

    def explain(self, error: BaseException) -> BackstoryError | None:
        """Word a driver's error, if its cause and cure are known."""

    def begin_read(self, connection: Connection) -> None: ...

    def begin_write(self, connection: Connection, *, wait: bool = True, repeatable: bool = False) -> None:
        """One writer at a time, so that ids and the change counter grow in the order of commits."""

    def migrating(self, connection: Connection, found: str | None) -> AbstractContextManager[None]:
        """Keep other processes out, and begin the write that changes the schema from `found`."""

    def insert(self, table: Table) -> Insert: ...

    def index_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None: ...

    def count_terms(self, connection: Connection, passages: dict[str, int]) -> None:
        """Add to each term's count in one statement. A row at a time was a tenth of an ingest."""

    def unindex_words(self, connection: Connection, rows: Sequence[tuple[int, str]]) -> None: ...

    def clear_words(self, connection: Connection) -> None:
        """Empty the word index without reading it, since it may be damaged."""

    def postings(self, connection: Connection, terms: Sequence[str]) -> Iterator[tuple[str, Ids]]:
        """Yield each term with the id of a passage for each time that it holds the term."""

    def index_vectors(self, connection: Connection, rows: Rows) -> None:
        """Take pairs of a passage's id and its coarse vector."""

    def nearest(self, connection: Connection, signs: NDArray[np.bool_], count: int) -> Ids | None:
        """Return the passages whose signs agree most with these. None where vectors have no index."""

    def load(self, connection: Connection, table: Table, pieces: Iterable[Rows]) -> None:
        """Fill an empty table with rows as a database keeps them: times as numbers, and JSON as text."""

    def last_ids(self, connection: Connection) -> dict[str, int]:
        """By table, the highest id that it ever gave out."""

    def finish_load(self, connection: Connection, last_ids: dict[str, int]) -> None:
        """Index what was loaded, and give out ids from after these."""

    def damage(self, connection: Connection) -> str | None:
        """Name a fault in the store, if one is found."""

    def scrub(self, connection: Connection) -> bool:
        """Clear deleted text as far as the database allows. False if trying again may clear more."""

    def backups(self) -> list[Path]: ...

    def size(self, connection: Connection) -> int: ...

    def drop(self, connection: Connection) -> None:
        """Delete what the store has outside its folder."""

    def close(self) -> None: ...


def open_backend(location: Location, patience: float, *, read_only: bool) -> Backend:
    if isinstance(location, Path):
        from backstory.store.sqlite import Sqlite

        return Sqlite(location / FILE_NAME, patience, read_only=read_only)
    if find_spec("psycopg") is None:
        raise InputError(f"PostgreSQL needs psycopg. Install it with `{extra_command('postgres')}`.")
    from backstory.store.postgres import Postgres  # a store in a file never loads the driver

    return Postgres(location, patience)


def backend_of(connection: Connection) -> Backend:
    backend: Backend = connection.get_execution_options()["backend"]
    return backend


def listed_ids(listed: str | None) -> Ids:
    """One string is many times cheaper to fetch than a row for each id."""
    return np.fromstring(listed or "", dtype=np.int64, sep=",")
