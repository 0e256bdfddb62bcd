"""JSON Lines that a person may have typed, with errors that name the line."""

import gzip
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

import orjson

from backstory.model.errors import InputError
from backstory.model.plain import plain_fields

T = TypeVar("T")
Fields = dict[str, object]

MAX_LINE = 16_000_000


def read_lines(path: Path, parse: Callable[[Fields], T]) -> Iterator[tuple[int, T]]:
    """Yield the number of each line that is not blank, and what `parse` makes of its object."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Bad bytes are carried as far as the JSON parser, whose error then has a line.
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), ""), 1):
                if line.strip():
                    try:
                        yield number, parse(_fields(line))
                    except InputError as error:
                        raise at_line(path, number, str(error)) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}.") from None


def at_line(path: Path, number: int, fault: str) -> InputError:
    return InputError(f"{path}, line {number}: {fault}")


def _fields(line: str) -> Fields:
    if len(line) > MAX_LINE:
        raise InputError(f"It is over the limit of {MAX_LINE:,} characters. Put one object on each line.")
    if line.lstrip().startswith("["):
        raise InputError(
            "A JSON list starts here. Write one object on each line, with no brackets around them."
        )
    try:
        value = orjson.loads(line.strip())
    except orjson.JSONDecodeError as error:
        raise InputError(f"Not JSON ({error.msg}). Write one object on each line, in UTF-8.") from None
    if not isinstance(value, dict):
        raise InputError('Not an object. Write one on each line, like {"text": "…"}.')
    return plain_fields(value)
