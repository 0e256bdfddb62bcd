"""Short ways to write history in a test."""

import itertools
import os
from contextlib import closing
from pathlib import Path

from backstory.home import data_folder
from backstory.settings import DATABASE_VARIABLE
from backstory.store.database import Store

_numbers = itertools.count(1)


def turn(text, *, session="s1", speaker="user", time="2026-03-02T10:00:00Z", id=None):
    return {
        "id": id or f"u{next(_numbers)}",
        "session": session,
        "time": time,
        "speaker": speaker,
        "text": text,
    }


def apart(*texts, **fields):
    """Each text in a session of its own, so that none lends its score to another."""
    return [turn(text, session=f"s{next(_numbers)}", **fields) for text in texts]


def bytes_on_disk():
    """All that the data folder's files hold, and of its store in PostgreSQL every row of every table."""
    files = b"".join(path.read_bytes() for path in Path(data_folder()).rglob("*") if path.is_file())
    if url := os.environ.get(DATABASE_VARIABLE):
        with closing(Store(url)) as store:
            return files + every_row(store)
    return files


def every_row(store):
    with store.read() as connection:
        listed = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema()"
        tables = connection.exec_driver_sql(listed).scalars()
        rows = " UNION ALL ".join(f'SELECT whole::text FROM "{name}" whole' for name in tables)
        return "\n".join(connection.exec_driver_sql(rows).scalars()).encode()
