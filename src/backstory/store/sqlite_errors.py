"""SQLite's errors, with their cause and their cure."""

import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from backstory.model.errors import StoreError

_NEARLY_FULL = 2**20


def code_of(error: BaseException | None) -> int:
    """Without the detail that SQLite adds in the higher bytes."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_damage(error: BaseException | None) -> bool:
    damage = (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT)
    return code_of(error) in damage or str(error) == "unsupported file format"


def explained(error: BaseException, file: Path) -> StoreError | None:
    kept, code = "What was saved before is untouched.", code_of(error)
    if is_damage(error):
        return StoreError(
            f"The store at {file} is damaged: {error}. The file is kept. Run `backstory doctor`."
        )
    if code == sqlite3.SQLITE_BUSY:
        return StoreError(
            f"The store at {file} is locked by another program. {kept} Try again, or run `backstory stop`."
        )
    # Only some writes say that the disk is full.
    vague = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
    if code == sqlite3.SQLITE_FULL or (code in vague and _is_nearly_full(file.parent)):
        return StoreError(f"There is no space left for the store at {file}. {kept} Free some, and try again.")
    if code in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN):
        return StoreError(
            f"The store at {file} cannot be written: {error}. {kept} "
            "Check the permissions of the file and its folder, and that the disk is not read-only."
        )
    return None


def _is_nearly_full(folder: Path) -> bool:
    with suppress(OSError):
        return shutil.disk_usage(folder).free < _NEARLY_FULL
    return False
