"""Turning one session's append-only log into batches."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path

from backstory.clients.base import Batch, Json
from backstory.clients.lines import Lines, opened, record_at
from backstory.clients.records import MISSHAPEN, SHAPE_ERRORS, UNKNOWN, UnknownRecordError
from backstory.model.history import SessionSource, Turn

BATCH_TURNS = 500
BATCH_BYTES = 8 * 2**20
WAITING_CALLS = 200
_CACHED_LINE = 2**16


class Held:
    """Earlier records that later ones need. A bookmark keeps where they are, and so none of their words."""

    def __init__(self, path: Path, lines: Lines, offsets: dict[str, int]) -> None:
        self.offsets = offsets
        self._path = path
        self._lines = lines
        self._cached: dict[str, Json] = {}

    def __contains__(self, key: str) -> bool:
        return key in self.offsets

    def keep(self, key: str, record: Json) -> None:
        """Hold the record that is being read."""
        self.drop(key)
        self.offsets[key] = self._lines.start
        if self._lines.offset - self._lines.start <= _CACHED_LINE:
            self._cached[key] = record

    def get(self, key: str) -> Json:
        if key in self._cached:
            return self._cached[key]
        return record_at(self._path, self.offsets[key]) if key in self.offsets else {}

    def drop(self, key: str) -> None:
        self.offsets.pop(key, None)
        self._cached.pop(key, None)

    def take(self, key: str) -> Json:
        record = self.get(key)
        self.drop(key)
        return record

    def copy(self, key: str, to: str) -> None:
        self.drop(to)
        self.offsets[to] = self.offsets[key]
        if key in self._cached:
            self._cached[to] = self._cached[key]

    def named(self, prefix: str) -> list[str]:
        """Return what follows `prefix` in each key that has it, oldest first."""
        keys = sorted((offset, key) for key, offset in self.offsets.items() if key.startswith(prefix))
        return [key.removeprefix(prefix) for _, key in keys]


class Log(ABC):
    """One client's way to read a log. What it must remember between runs lives in `state` and `held`."""

    def __init__(self, path: Path, state: Json, held: Held) -> None:
        self.path = path
        self.state = state
        self.held = held

    @abstractmethod
    def turns(self, record: Json) -> Iterable[Turn]: ...

    @abstractmethod
    def session(self) -> SessionSource | None: ...

    @classmethod
    def read(cls, path: Path, bookmark: Json) -> Iterator[Batch]:
        with opened(path) as file:
            lines = Lines(file, bookmark)
            saved = copy.deepcopy(bookmark) if lines.resumed else {}
            log = cls(path, saved.get("state", {}), Held(path, lines, saved.get("held", {})))
            turns: list[Turn] = []
            reported = lines.offset
            for record in lines:
                try:
                    turns.extend(log.turns(record))
                except UnknownRecordError:
                    lines.skip(UNKNOWN)
                except SHAPE_ERRORS:
                    lines.skip(MISSHAPEN)
                if len(turns) >= BATCH_TURNS or lines.offset - reported >= BATCH_BYTES:
                    yield log._batch(lines, turns)
                    turns, reported = [], lines.offset
            if lines.offset > reported or not (lines.resumed or reported):
                yield log._batch(lines, turns)

    def _batch(self, lines: Lines, turns: list[Turn]) -> Batch:
        bookmark = lines.bookmark() | {"state": copy.deepcopy(self.state), "held": dict(self.held.offsets)}
        kept = [] if self.state.get("machine_made") else turns
        return Batch(self.session(), kept, bookmark, lines.take_skipped(), lines.offset)


def oldest_first(paths: Iterable[Path]) -> list[Path]:
    def age(path: Path) -> tuple[float, Path]:
        try:
            status = path.stat()
        except OSError:
            return 0, path  # reading it reports why
        return getattr(status, "st_birthtime", status.st_mtime), path

    return sorted(paths, key=age)
