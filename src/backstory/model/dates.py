"""Dates as people spell them. Without a zone they are UTC, so that a file means the same anywhere."""

import re
from datetime import UTC, datetime
from typing import Literal

from backstory.model.errors import InputError

LONGEST_TIME = 100
_YEAR_FIRST = re.compile(r"\D*\d{4}")
# dateutil reads GMT+2 as POSIX does, two hours west. People and JavaScript mean east.
_BEFORE_OFFSET = re.compile(r"(?:GMT|UTC) ?(?=[+-]\d)", re.IGNORECASE)
_ZONE_IN_WORDS = re.compile(r"(?<=[+-]\d{4}) \([^()]*\)$")
# What the text leaves out comes from a default, so two defaults show what it left out.
_DEFAULTS = {
    None: ((2000, 1, 1), (2004, 3, 3)),
    "first": ((2000, 1, 1), (2004, 1, 1)),
    "last": ((2000, 12, 31), (2004, 12, 31)),
}


def spelled_time(text: str, name: str = "", *, day: Literal["first", "last"] | None = None) -> datetime:
    """Errors call the text `name`. With `day`, a month or a year alone means that day of it."""
    from dateutil import parser, tz  # slow to import, and seldom needed

    def refusal(cause: str, example: str = "2024-02-01") -> InputError:
        return InputError(f"{name or repr(text[:LONGEST_TIME])} {cause}. Write it like {example}.")

    def zone(abbreviation: str | None, offset: int | None) -> tz.tzoffset | None:
        if abbreviation and offset is None:
            raise refusal("names its zone by an ambiguous abbreviation", "2024-02-01T09:30-05:00")
        return None if offset is None else tz.tzoffset(abbreviation, offset)

    def read(default: tuple[int, int, int], *, dayfirst: bool = False) -> datetime:
        time = parser.parse(bare, default=datetime(*default, tzinfo=UTC), dayfirst=dayfirst, tzinfos=zone)
        time = time if time.tzinfo else time.replace(tzinfo=UTC)
        time.astimezone(UTC)  # raises for an offset or a year that cannot be stored
        return time

    if len(text) > LONGEST_TIME:
        raise refusal("is not a date")
    bare = _BEFORE_OFFSET.sub("", _ZONE_IN_WORDS.sub("", text))
    default, other = _DEFAULTS[day]
    try:
        time = read(default)
        is_whole = time == read(other)
        is_sure = _YEAR_FIRST.match(bare) or time == read(default, dayfirst=True)
    except InputError:
        raise
    except (ValueError, ArithmeticError):
        raise refusal("is not a date") from None
    if not is_whole:
        raise refusal("lacks a year" if day else "lacks a year, a month or a day")
    if not is_sure:
        raise refusal("is ambiguous: its day and month could be swapped")
    return time
