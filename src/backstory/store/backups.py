"""Copy a SQLite store to one file, and put such a file in a store's place."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from backstory.model.errors import ConflictError, InputError, StoreError
from backstory.store.schema import REVISION
from backstory.store.sqlite_errors import code_of, is_damage

KEPT = 3
_PATIENCE = 5
_COPY = re.compile(r"(?:backup-.+-\d+-\d{8}-\d{6}|before-upgrade-\d+|replaced-\d{8}-\d{6}-\d{6})\.db")
_COUNTS = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM notes)"
_PAUSES = "SELECT time, owner, details FROM events WHERE kind = 'pause' ORDER BY time, id"
_ADD_LATER_PAUSE = """
    INSERT INTO events (time, owner, details, kind) SELECT :time, :owner, :details, 'pause'
    WHERE NOT EXISTS (SELECT 1 FROM events WHERE kind = 'pause' AND owner = :owner AND time >= :time)
"""


@dataclass(frozen=True, slots=True)
class Restored:
    backup: str
    sessions: int
    notes: int
    replaced: str | None
    """Where the store that was there is kept."""
    unforgotten: int
    """How many things that store had forgotten since the backup was made."""


def backups_in(folder: Path, store: str | None = None) -> list[Path]:
    """One store's or all, the oldest first. They are numbered, since clocks jump and copies get new times."""
    return [path for _, path in _numbered(folder, store, "")]


def next_backup(folder: Path, store: str, now: datetime) -> Path:
    """Also delete what killed backups of this store have left."""
    for _, draft in _numbered(folder, store, r"\.part.*"):
        with suppress(OSError):
            draft.unlink()
    last = max((number for number, _ in _numbered(folder, store, "")), default=0)
    return folder / f"backup-{store}-{last + 1:04}-{now.astimezone(UTC):%Y%m%d-%H%M%S}.db"


def _numbered(folder: Path, store: str | None, ending: str) -> list[tuple[int, Path]]:
    name = re.compile(rf"backup-{re.escape(store) if store else '.+'}-(\d+)-\d{{8}}-\d{{6}}\.db{ending}")
    return sorted(
        (int(found[1]), path) for path in folder.glob("backup-*") if (found := name.fullmatch(path.name))
    )


def copies_in(folder: Path) -> list[Path]:
    """Every whole copy of ours beside the store, finished or not. The folder may hold others' files too."""
    return [path for path in folder.glob("*.db*") if _COPY.match(path.name)]


def write_backup(store_file: Path, target: Path) -> None:
    """Write one snapshot, without what was deleted. The target gets its name only once it is checked."""
    try:
        with _drafting(target) as draft:
            with closing(_reading(store_file, frozen=not os.access(store_file.parent, os.W_OK))) as source:
                source.execute("VACUUM INTO ?", (str(draft),))
            with closing(_reading(draft)) as copy:
                _require_sound(copy)
    except (OSError, sqlite3.Error) as error:
        raise StoreError(
            f"No backup was made at {target}: {getattr(error, 'strerror', error)}. The store and earlier "
            "backups are untouched. Check that folder and its free space, or run `backstory doctor`."
        ) from error


@contextmanager
def _drafting(target: Path) -> Iterator[Path]:
    draft = target.with_name(f"{target.name}.part")
    _discard(draft)
    try:
        draft.touch(mode=0o600)
        yield draft
        # Older backups are deleted next, and not every SQLite flushes what VACUUM INTO writes.
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        _discard(draft)


def _discard(draft: Path) -> None:
    for ending in ("", "-journal", "-wal", "-shm"):
        with suppress(OSError):
            Path(f"{draft}{ending}").unlink()


def restore_backup(backup: Path, store_file: Path, now: datetime) -> Restored:
    """Replace the store in one transaction. What was there is kept beside it, whole or damaged."""
    _check(backup)
    aside = store_file.with_name(f"replaced-{now.astimezone(UTC):%Y%m%d-%H%M%S-%f}.db")
    try:
        for draft in store_file.parent.glob("replaced-*.part"):
            _discard(draft)
        with closing(_reading(backup)) as source:
            try:
                forgotten = _overwrite(store_file, source, aside)
            except sqlite3.DatabaseError as error:
                # One byte of the header can make a file read-only.
                if not (is_damage(error) or code_of(error) == sqlite3.SQLITE_READONLY):
                    raise
                _move_aside(store_file, aside)
                forgotten = _overwrite(store_file, source, aside)
            sessions, notes = source.execute(_COUNTS).fetchone()
            lacking = len(forgotten - _tombstones(source))
    except (OSError, sqlite3.Error) as error:
        if code_of(error) == sqlite3.SQLITE_BUSY:
            raise ConflictError(
                f"Another program has {store_file} open, such as `backstory ui` or `backstory serve`. "
                "Nothing was changed. Close it, and restore again."
            ) from error
        raise StoreError(
            f"The backup was not restored: {getattr(error, 'strerror', error)}. Nothing was lost. "
            f"Check the free space and the permissions of {store_file.parent}."
        ) from error
    return Restored(str(backup), sessions, notes, str(aside) if aside.exists() else None, lacking)


def _check(backup: Path) -> None:
    try:
        with closing(_reading(backup)) as source:
            _require_sound(source)
            [revision] = source.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            source.execute(_COUNTS)
    except sqlite3.Error as error:
        raise InputError(
            f"{backup} is no sound backup of a store: {error}. Nothing was changed. Name another. "
            "A file from `backstory export` goes to `backstory import`."
        ) from error
    if str(revision) > REVISION:
        raise InputError(f"{backup} is from a newer Backstory. Nothing was changed. Upgrade Backstory.")


def _overwrite(store_file: Path, source: sqlite3.Connection, aside: Path) -> set[str]:
    """Keep the pauses of the store that was there, and return its tombstones."""
    store_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not store_file.exists():
        store_file.touch(mode=0o600)
    forgotten: set[str] = set()
    pauses = []
    with closing(sqlite3.connect(store_file, timeout=_PATIENCE, isolation_level=None)) as live:
        # Whoever has the store open holds ids and vectors of it in memory, which would all be wrong.
        live.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; BEGIN EXCLUSIVE; COMMIT")
        if live.execute("SELECT 1 FROM sqlite_master").fetchone():
            forgotten, pauses = _tombstones(live), _pauses(live)
            with _drafting(aside) as draft, closing(sqlite3.connect(draft)) as kept:
                live.backup(kept)
        source.backup(live)
        # Or the next ingest would take in what was said in them.
        live.executemany(_ADD_LATER_PAUSE, pauses)
    return forgotten


def _move_aside(store_file: Path, aside: Path) -> None:
    # The journal first: left behind, it would be replayed into the next file of that name.
    store_file.with_name(f"{store_file.name}-shm").unlink(missing_ok=True)
    if (journal := store_file.with_name(f"{store_file.name}-wal")).exists():
        journal.replace(aside.with_name(f"{aside.name}-wal"))
    store_file.replace(aside)


def _reading(path: Path, *, frozen: bool = True) -> sqlite3.Connection:
    """A `frozen` file gets no journal beside it, so it may lie on a read-only disk."""
    frozen = frozen and not path.with_name(f"{path.name}-wal").exists()
    return sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&immutable={frozen:d}", uri=True)


def _require_sound(connection: sqlite3.Connection) -> None:
    if (verdict := connection.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise sqlite3.DatabaseError(verdict)


def _tombstones(connection: sqlite3.Connection) -> set[str]:
    return {key for (key,) in connection.execute("SELECT key FROM tombstones WHERE key NOT LIKE 'm-%'")}


def _pauses(connection: sqlite3.Connection) -> list[dict[str, str]]:
    rows = connection.execute(_PAUSES)
    return [{"time": time, "owner": owner, "details": details} for time, owner, details in rows]


def tells_its_pauses(store_file: Path) -> bool:
    try:
        with closing(_reading(store_file)) as connection:
            _pauses(connection)
    except sqlite3.Error:
        return False
    return True
