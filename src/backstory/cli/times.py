"""Times as people type them, in their own time zone."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

import click

from backstory.model.errors import InputError
from backstory.model.plain import plain_time

_AGO = re.compile(r"(?:(\d{1,6}) ?|an? |last )([a-z]+?)s?(?: ago)?")
_UNITS = {
    name: timedelta(hours=hours)
    for names, hours in {
        "min minute": 1 / 60,
        "h hr hour": 1,
        "d day": 24,
        "w wk week": 24 * 7,
        "mo month": 24 * 30,
        "y yr year": 24 * 365,
    }.items()
    for name in names.split()
}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTH_FORMS = ("%Y-%m", "%Y/%m", "%m/%Y", "%B %Y", "%b %Y", "%B", "%b")
_CLOCK = re.compile(r"\d:\d|\dt\d|\d ?[ap]m\b|^\d{9,}")
_ZONE = re.compile(r"(?:\dz|\bz|utc|gmt|[t:].*\d ?[+-]\d\d(?::?\d\d)?)$|^\d{9,}")
_EXAMPLES = "Write it like 2024-02-01, 2024-02-01T09:30, yesterday, monday, 3d or 2 weeks ago."
_EXAMPLES_AHEAD = "Write it like 2030-02-01, tomorrow, friday, 3d or in 2 weeks."


def typed_time(text: str, now: datetime, *, end_of_day: bool = False) -> datetime:
    """Read a time. A whole day or month means its start, or with `end_of_day` its last moment."""
    words = " ".join(text.lower().split())
    if words == "now":
        return now
    if (ago := _AGO.fullmatch(words)) and ago[2] in _UNITS:
        return now - int(ago[1] or 1) * _UNITS[ago[2]]
    if month := _month(words, today := now.astimezone()):
        following = (month + timedelta(days=31)).replace(day=1)
        return (following - timedelta(microseconds=1) if end_of_day else month).astimezone()
    if (back := _days_back(words, today)) is not None:
        time = (today - timedelta(days=back)).replace(hour=0, minute=0, second=0, microsecond=0)
    elif (written := plain_time(text)) is None:
        raise InputError("`time` is empty.")
    elif written.utcoffset() or _ZONE.search(words):
        return written
    else:
        time = written
    if end_of_day and not _CLOCK.search(words):
        time += timedelta(days=1, microseconds=-1)
    return time.replace(tzinfo=None).astimezone()


def typed_deadline(text: str, now: datetime) -> datetime:
    """Read a time that lies ahead, so that `3d` and `friday` count forwards. A whole day means its end."""
    words = " ".join(text.lower().split()).removeprefix("in ")
    if words.startswith("next ") and words[5:] in _UNITS:
        return now + _UNITS[words[5:]]
    if words == "tomorrow":
        return typed_time("today", now + _UNITS["day"], end_of_day=True)
    time = typed_time(words if _AGO.fullmatch(words) or _month(words, now) else text, now, end_of_day=True)
    if words in _WEEKDAYS and time < now:
        return time + _UNITS["week"]
    if words.isalpha() and _month(words, now) and time < now:
        return typed_time(f"{words} {time.year + 1}", now, end_of_day=True)
    is_span = (span := _AGO.fullmatch(words)) and span[2] in _UNITS and not re.search("^last | ago$", words)
    return now + (now - time) if is_span else time


def _month(words: str, today: datetime) -> datetime | None:
    """Return its first moment on the local clock. Without a year it is the last to have begun."""
    for form in _MONTH_FORMS:
        with suppress(ValueError):
            month = datetime.strptime(words, form)  # noqa: DTZ007
            return month if "%Y" in form else month.replace(year=today.year - (month.month > today.month))
    return None


def _days_back(words: str, today: datetime) -> int | None:
    if (weekday := words.removeprefix("last ")) in _WEEKDAYS:
        back = (today.weekday() - _WEEKDAYS.index(weekday)) % 7
        return back or (0 if weekday == words else 7)
    return {"today": 0, "yesterday": 1}.get(words)


class Time(click.ParamType):  # type: ignore[type-arg]  # generic only in later versions of click
    name = "time"

    def __init__(self, *, end_of_day: bool = False, ahead: bool = False) -> None:
        self._end_of_day, self._ahead = end_of_day, ahead

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        pretended = ctx and ctx.params.get("now")
        now = pretended if isinstance(pretended, datetime) else datetime.now(UTC)
        try:
            if self._ahead:
                return typed_deadline(value, now)
            return typed_time(value, now, end_of_day=self._end_of_day)
        except InputError as error:
            cause = str(error).replace("`time`", repr(value)).partition(" Write it")[0]
        except (ValueError, OverflowError, OSError):
            cause = f"{value!r} is too far from today."
        raise click.BadParameter(f"{cause} {_EXAMPLES_AHEAD if self._ahead else _EXAMPLES}", ctx, param)
