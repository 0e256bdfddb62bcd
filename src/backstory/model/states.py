"""What an agent framework needs to resume a session: named values, which Backstory never looks into."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

MAX_WRITE = 16 * 2**20
MAX_STEPS = 10_000
# PostgreSQL indexes about 2,700 bytes, and a character may take four.
MAX_ID = 500
TOO_LARGE = (
    f"This step's state is over the limit of {MAX_WRITE >> 20} MB. Nothing was saved. "
    "Keep large data in files, and their names in the state."
)


@dataclass(frozen=True, slots=True)
class Span:
    """The entries whose names lie from `start` up to, but without, `end`."""

    start: str
    end: str
    last: int | None = None
    """Only so many, counted from the end."""


def under(prefix: str, last: int | None = None) -> Span:
    return Span(prefix, prefix + "\U0010ffff", last)


def exactly(name: str) -> Span:
    return Span(name, name + "\x01")


@dataclass(frozen=True, slots=True)
class Step:
    action: Literal["put", "add", "append", "delete", "require", "forbid"]
    """`add` leaves an entry that is there. `append` adds the next number to `name`.

    `require` needs the entry, with `value` if one is given, and `forbid` needs its absence.
    """
    name: str
    value: str | None = None
    """In base 64."""
    end: str | None = None
    """For `delete`: all from `name` up to this go."""


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    speaker: Literal["user", "assistant"]
    text: str
    time: datetime | None = None
    is_unique: bool = True
    """Whether no later message can have this id, even after the session was forgotten and began again."""


@dataclass(frozen=True, slots=True)
class State:
    session: str
    spans: tuple[dict[str, str], ...]
    """For each span asked for, the values in base 64 by their names, in order."""
