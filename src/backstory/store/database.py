"""An open store, and its transactions."""

import copy
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import ColumnElement, Connection, Select, bindparam, inspect, select
from sqlalchemy.exc import DBAPIError

from backstory.model.errors import StoreError
from backstory.model.locations import Location, is_database
from backstory.store.backend import FILE_NAME, open_backend
from backstory.store.schema import REVISION, counters
from backstory.store.upserts import upsert

T = TypeVar("T")

IDENTITY = "identity"
CHANGES = "changes"
_REVISION = "SELECT version_num FROM alembic_version"
_COUNTER = select(counters.c.value).where(counters.c.name == bindparam("name"))


class Store:
    def __init__(
        self,
        location: Location,
        patience: float = 30,
        *,
        refusal: str | None = None,
        folder: Path | None = None,
    ) -> None:
        """Open the store in a folder or at a `postgresql://` URL, making it if need be.

        A write waits `patience` seconds for its turn. With a `refusal` the store is opened read-only, and
        every write fails with those words. `folder` is for the vault and logs of a store in PostgreSQL.
        """
        location = location if is_database(location) else Path(location)
        self.file = location / FILE_NAME if isinstance(location, Path) else None
        self.folder, self.refusal = self.file.parent if self.file else folder, refusal
        self._backend = open_backend(location, patience, read_only=bool(refusal))
        self.label, self.remains = self._backend.label, self._backend.remains
        try:
            self._bring_up_to_date()
        except BaseException:
            self.close()
            raise

    def _bring_up_to_date(self) -> None:
        with self.read() as connection:
            found = stored_revision(connection)
        if found is None and self.refusal:
            raise StoreError(f"There is no store at {self.label}. Correct where the settings look for it.")
        if found != REVISION and self.refusal:
            raise StoreError(
                f"The store at {self.label} has another schema ({found}; this Backstory knows {REVISION}), "
                "and is read-only. Upgrade Backstory, or open the store once without `read_only`."
            )
        if found != REVISION:
            from backstory.store.migrate import migrate  # Alembic takes a quarter of a second to import

            with self.connect() as connection:
                migrate(connection, found)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        try:
            with self._backend.connect() as connection:
                yield connection
        except DBAPIError as error:
            raise self._backend.explain(error.orig or error) or StoreError(
                f"The store at {self.label} failed: {error.orig}. "
                "What was saved before is untouched. Run `backstory doctor`."
            ) from error

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One snapshot, which waits for no writer."""
        with self.connect() as connection:
            self._backend.begin_read(connection)
            yield connection

    @contextmanager
    def write(self, *, wait: bool = True, repeatable: bool = False) -> Iterator[Connection]:
        """What is `repeatable` is made again if a power cut loses it, so it does not wait for the disk."""
        if self.refusal:
            raise StoreError(self.refusal)
        with self.connect() as connection:
            self._backend.begin_write(connection, wait=wait, repeatable=repeatable)
            if connection.exec_driver_sql(_REVISION).scalar() != REVISION:
                raise StoreError(
                    f"A newer Backstory has upgraded the store at {self.label} since this one opened it. "
                    "Nothing was changed. Restart this program, and upgrade it if it still refuses."
                )
            yield connection
            connection.commit()

    def refusing(self, why: str) -> Self:
        """The same open store, for a caller who may not write."""
        view = copy.copy(self)
        view.refusal = self.refusal or why
        return view

    def size(self) -> int:
        with self.connect() as connection:
            return self._backend.size(connection)

    def damage(self) -> str | None:
        with self.read() as connection:
            return self._backend.damage(connection)

    def backups(self) -> list[Path]:
        """The whole copies in the store's folder."""
        return self._backend.backups()

    def scrub(self) -> bool:
        """Clear deleted text from all but what `remains` names. False if trying again may clear more."""
        with self.connect() as connection:
            return self._backend.scrub(connection)

    def destroy(self) -> None:
        """Close a throwaway store for good. A folder is left for its maker to delete."""
        try:
            with self.connect() as connection:
                self._backend.drop(connection)
        finally:
            self.close()

    def close(self) -> None:
        self._backend.close()


def stored_revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return connection.exec_driver_sql(_REVISION).scalar()


def counter(connection: Connection, name: str) -> int:
    return connection.scalar(_COUNTER, {"name": name}) or 0


def set_counter(connection: Connection, name: str, value: int) -> None:
    statement = upsert(connection, counters).values(name=name, value=value)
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
