"""Find turns by the files that they touched."""

import posixpath

from sqlalchemy import ColumnElement, Connection, Select, Text, func, select

from backstory.store.history import file_name
from backstory.store.schema import turn_files


def turns_touching(connection: Connection, file: str) -> Select[int]:
    """Select the row ids of turns whose recorded path ends with this relative path or name."""
    return select(turn_files.c.turn_id).where(_ends_with(file))


def _ends_with(file: str) -> ColumnElement[bool]:
    """Whole parts only, with either kind of slash."""
    file = posixpath.normpath(file.replace("\\", "/"))
    ending = "/" + file.lstrip("/")
    path = "/" + func.replace(turn_files.c.path, "\\", "/", type_=Text)
    # LIKE would ignore letter case in SQLite and heed it in PostgreSQL.
    tail = func.substr(path, func.length(path) - len(ending) + 1)
    return (turn_files.c.name == file_name(file)) & (tail == ending)
