"""Reading a JSON Lines file on from a bookmark, in bounded memory."""

import codecs
import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from itertools import islice
from pathlib import Path

from backstory.clients.base import Json
from backstory.clients.records import BROKEN, MISSHAPEN, TOO_LONG, decode
from backstory.model.errors import InputError

LINE_LIMIT = 32 * 2**20
_OVERLONG_PIECES = 2
_HEAD = 4096
_TAIL = 256
_BUFFER = 2**18


@contextmanager
def opened(path: Path, buffer: int = _BUFFER) -> Iterator[BufferedIOBase]:
    try:
        with path.open("rb", buffering=buffer) as file:
            assert isinstance(file, BufferedIOBase)
            yield file
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror or error}. Check the file and try again."
        ) from error


class Lines:
    """The records of a file after a bookmark, or all of them if the file was rewritten since."""

    def __init__(self, file: BufferedIOBase, bookmark: Json, *, saved_by_hand: bool = False) -> None:
        self._file = file
        self._saved_by_hand = saved_by_hand
        self._skipped: Counter[str] = Counter()
        self._head = file.read(_HEAD)
        self.start = self.offset = bookmark.get("offset", 0)
        self._tail = b""
        if self.offset:
            length = bookmark.get("tail", 0)
            file.seek(self.offset - length)
            self._tail = file.read(length)
        self.resumed = bookmark.get("mark") == self.bookmark()["mark"]
        if not self.resumed:
            self.start = self.offset = 0
            self._tail = b""
        file.seek(self.offset)

    def __iter__(self) -> Iterator[Json]:
        while line := self._file.readline(LINE_LIMIT):
            size = len(line)
            too_long = size == LINE_LIMIT and not line.endswith(b"\n")
            while too_long and line and not line.endswith(b"\n"):
                line = self._file.readline(_BUFFER)
                size += len(line)
            record, problem = (None, TOO_LONG) if too_long else _parse(line)
            if not line.endswith(b"\n") and not (self._saved_by_hand and record is not None):
                return  # the writer may be in the middle of this line
            self.start = self.offset
            self.offset += size
            self._tail = line[-_TAIL:]
            if problem:
                self.skip(problem)
            elif record is not None:
                yield record

    def skip(self, reason: str) -> None:
        self._skipped[reason] += 1

    def take_skipped(self) -> Counter[str]:
        skipped, self._skipped = self._skipped, Counter()
        return skipped

    def bookmark(self) -> Json:
        mark = hashlib.sha256(self._head[: self.offset] + self._tail).hexdigest()[:24]
        return {"offset": self.offset, "tail": len(self._tail), "mark": mark}


def record_at(path: Path, offset: int) -> Json:
    with opened(path, _HEAD) as file:
        file.seek(offset)
        return _parse(file.readline(LINE_LIMIT))[0] or {}


def first_records(path: Path, count: int = 50) -> Iterator[Json]:
    """Yield a file's first records, and none if it cannot be read."""
    try:
        with opened(path, _HEAD) as file:
            yield from records_ahead(file, count)
    except InputError:
        return


def records_ahead(file: BufferedIOBase, count: int) -> Iterator[Json]:
    overlong = 0
    for line in islice(iter(lambda: file.readline(LINE_LIMIT), b""), count):
        if len(line) == LINE_LIMIT:
            # Every reader looks into a file that nobody knows, which may be one endless line.
            if (overlong := overlong + 1) > _OVERLONG_PIECES:
                return
        elif record := _parse(line)[0]:
            yield record


def _parse(line: bytes) -> tuple[Json | None, str | None]:
    line = line.removeprefix(codecs.BOM_UTF8)
    if not line or line.isspace():
        return None, None
    try:
        record = decode(line)
    except ValueError:
        return None, BROKEN
    return (record, None) if isinstance(record, dict) else (None, MISSHAPEN)
