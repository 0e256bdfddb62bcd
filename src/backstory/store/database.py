"""An open store, and its transactions."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, bindparam, inspect, select
from sqlalchemy.exc import DBAPIError

from backstory.model.errors import StoreError
from backstory.store import sqlite
from backstory.store.schema import REVISION, counters

T = TypeVar("T")

IDENTITY = "identity"
CHANGES = "changes"
_COUNTER = select(counters.c.value).where(counters.c.name == bindparam("name"))


class Store:
    def __init__(self, folder: Path, patience: float = 30, *, refusal: str | None = None) -> None:
        """Open the store in a folder, making it if need be. A write waits `patience` seconds for its turn.

        With a `refusal` it is opened read-only, and every write fails with those words.
        """
        self.path, self.refusal = folder / sqlite.FILE_NAME, refusal
        try:
            self._engine = (sqlite.open_read_only if refusal else sqlite.open_engine)(self.path, patience)
        except OSError as error:
            raise StoreError(
                f"The store cannot be made in {folder}: {error.strerror}. "
                "Set BACKSTORY_HOME to a folder that you can write to."
            ) from error
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            found = stored_revision(connection)
        if found != REVISION and self.refusal:
            raise StoreError(
                f"The store at {self.path} has another schema ({found}; this Backstory knows {REVISION}), "
                "and is read-only. Upgrade Backstory, or open the store once without `read_only`."
            )
        if found != REVISION:
            from backstory.store.migrate import migrate  # Alembic takes a quarter of a second to import

            with self.connect() as connection:
                migrate(connection, self.path)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self._engine.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise StoreError(
                f"The store at {self.path} failed: {error.orig}. "
                "What was saved before is untouched. Run `backstory doctor`."
            ) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, which waits for no writer."""
        with self.connect() as connection:
            sqlite.begin(connection, write=False)
            yield connection

    @contextmanager
    def write(self, *, wait: bool = True, repeatable: bool = False) -> Iterator[Connection]:
        """What is `repeatable` is made again if a power cut loses it, so it does not wait for the disk."""
        if self.refusal:
            raise StoreError(self.refusal)
        with self.connect() as connection:
            sqlite.await_disk(connection, not repeatable)
            sqlite.begin(connection, write=True, wait=wait)
            yield connection
            connection.commit()

    def refusing(self, why: str) -> Self:
        """The same open store, for a caller who may not write."""
        view = copy.copy(self)
        view.refusal = self.refusal or why
        return view

    def size(self) -> int:
        return sum(path.stat().st_size for path in self.path.parent.glob(f"{self.path.name}*"))

    def close(self) -> None:
        self._engine.dispose()


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()


def counter(connection: Connection, name: str) -> int:
    return connection.scalar(_COUNTER, {"name": name}) or 0


def set_counter(connection: Connection, name: str, value: int) -> None:
    statement = sqlite.insert(counters).values(name=name, value=value)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_={"value": value}))


def next_revision(connection: Connection) -> int:
    """Count a change that searches must notice, in this process or any other."""
    revision = counter(connection, CHANGES) + 1
    set_counter(connection, CHANGES, revision)
    return revision


def in_chunks(items: Sequence[T], size: int = 5000) -> Iterator[Sequence[T]]:
    """Databases limit how many values one statement takes."""
    for start in range(0, len(items), size):
        yield items[start : start + size]


def among(
    connection: Connection, query: Select[Any], column: ColumnElement[Any], values: Collection[Any]
) -> set[Any]:
    return {one for which in each_in(column, values) for one in connection.scalars(query.where(which))}


def each_in(column: ColumnElement[Any], values: Collection[Any]) -> Iterator[ColumnElement[bool]]:
    return (column.in_(chunk) for chunk in in_chunks(list(values)))
