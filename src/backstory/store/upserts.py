"""An insert that says what happens when the row is there already."""

from sqlalchemy import Connection, Table
from sqlalchemy.dialects.sqlite import Insert

from backstory.store.backend import backend_of


def upsert(connection: Connection, table: Table) -> Insert:
    """Return the database's own insert, with `on_conflict_do_nothing` and `_do_update` as SQLite has them."""
    return backend_of(connection).insert(table)
