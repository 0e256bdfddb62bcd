"""Stream a checkout's log from git."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import islice
from pathlib import Path

from backstory.model.errors import InputError
from backstory.repositories.git import PLAIN_LOG, commit_time, running

TIMEOUT_SECONDS = 60
MOST_FILES = 1000
LONGEST_MESSAGE = 20_000

# No field can hold a NUL, and no file's name is empty, so an empty field starts each commit.
_FORMAT = "--format=%x00%H%x00%at%x00%aN%x00%B"


@dataclass(frozen=True, slots=True)
class Commit:
    hash: str
    time: datetime
    author: str
    message: str
    files: list[str] = field(default_factory=list)


def log(top: Path, *arguments: str) -> Iterator[Commit]:
    """Yield what `git log` lists with these arguments, as it arrives."""
    fields = _fields(top, [*PLAIN_LOG, "-z", "--encoding=UTF-8", _FORMAT, *arguments])
    commit = None
    for value in fields:
        if value and commit and len(commit.files) < MOST_FILES:
            commit.files.append(value if commit.files else value.removeprefix("\n"))
        elif not value and len(header := list(islice(fields, 4))) == 4:
            if commit:
                yield commit
            hash, seconds, author, message = header
            commit = Commit(hash, commit_time(seconds), author, _shortened(message))
    if commit:
        yield commit


def _shortened(message: str) -> str:
    # Cut at a line's end, since half a secret would get past redaction.
    whole = len(message) <= LONGEST_MESSAGE
    return (message if whole else message[:LONGEST_MESSAGE].rpartition("\n")[0]).replace("\r\n", "\n").strip()


def _fields(top: Path, arguments: list[str]) -> Iterator[str]:
    try:
        with running(top, arguments, TIMEOUT_SECONDS) as git:
            assert git.stdout is not None
            rest = b""
            for chunk in iter(partial(git.stdout.read, 2**16), b""):
                *whole, rest = (rest + chunk).split(b"\0")
                rest = rest[: 8 * LONGEST_MESSAGE]
                yield from (value.decode("utf-8", "replace") for value in whole)
            if git.wait():
                raise InputError(
                    f"Git refused to list the commits of {top}, or took over {TIMEOUT_SECONDS} seconds. "
                    "Run `git log` there to see why."
                )
    except (OSError, ValueError) as error:
        raise InputError(f"Git cannot be run ({error}), so the commits of {top} were not read.") from None
