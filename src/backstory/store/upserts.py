"""An insert that says what happens when the row is there already."""

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import sqlite


def upsert(connection: Connection, table: Table) -> sqlite.Insert:
    """Return the database's own insert. Both kinds have `on_conflict_do_nothing` and `_do_update` alike."""
    if connection.dialect.name == "sqlite":
        return sqlite.insert(table)
    from sqlalchemy.dialects import postgresql  # a store in a file does not pay for this import

    return postgresql.insert(table)  # type: ignore[return-value]
