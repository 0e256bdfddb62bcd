"""The times that a query names, such as "last Tuesday" or "in March". English only."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

from dateutil.relativedelta import relativedelta

# A month or a day with no year may mean any of the last few, the latest most likely.
YEARS_BACK = 6

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_COUNTING = [
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
]
NUMBERS = {word: n for n, word in enumerate(_COUNTING, 1)} | {"a": 1, "an": 1, "couple": 2, "few": 3}
_UNIT_DAYS = {"hour": 1 / 24, "day": 1, "week": 7, "month": 30.4, "year": 365.25}
_DAY = timedelta(days=1)

_MONTH = (
    r"jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t(?:ember)?)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join(NUMBERS)})(?: of)?"
_UNIT = rf"(?P<unit>{'|'.join(_UNIT_DAYS)})s?"
_SPELLED = re.compile(
    rf"\b(?P<lead>(?:in|on|of|last|this|since|during|from|early|late|mid)[ -])?"
    rf"(?:(?P<before>\d\d?)(?:st|nd|rd|th)? (?:of )?)?(?P<month>{_MONTH})\b\.?"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>(?:19|20)\d\d)\b)?"
)
_NUMERIC = re.compile(r"\b((?:19|20)\d\d)[-/](\d\d?)(?:[-/](\d\d?))?\b")
_YEAR = re.compile(r"\b(?:in|during|of) ((?:19|20)\d\d)\b(?![-/])")
_AGO = re.compile(rf"\b{_COUNT} {_UNIT} (?:ago|back)\b")
_LATELY = re.compile(
    rf"\b(?:last|past|previous) {_COUNT} {_UNIT}\b|\b(?:past|the last) (?P<one>week|month|year)\b"
)
_CALENDAR = re.compile(r"\b(?<!the )(last|this) (week|month|year)\b")
_WEEKDAY = re.compile(rf"\b(?:last|past|this|on|from) (?:the )?(weekend|{'|'.join(WEEKDAYS)})\b")
_NEAR = re.compile(r"\b(day before yesterday|yesterday|last night|today|this morning|this afternoon)\b")
_DAYS_BACK = {"day before yesterday": 2, "yesterday": 1, "last night": 1}


@dataclass(frozen=True, slots=True)
class Period:
    start: datetime
    end: datetime
    likelihood: float = 1.0


def periods_named(query: str, now: datetime) -> list[Period]:
    """Days begin at midnight in the zone of `now`."""
    text = " ".join(query.lower().split())
    today = now.replace(hour=0, minute=0, second=0, microsecond=0)
    try:
        return list(_dates(text, today)) or list(_relative(text, now, today))
    except (OverflowError, ValueError):  # before the year 1
        return []


def _dates(text: str, today: datetime) -> Iterator[Period]:
    for year, month, day in _NUMERIC.findall(text):
        yield from _calendar_period(today, int(year), int(month), day)
    spelled = False
    for match in _SPELLED.finditer(text):
        day, month = match["before"] or match["after"], _MONTHS.index(match["month"][:3]) + 1
        # Alone, "may", "march" and "dec" are more often ordinary words.
        if not (day or match["year"] or match["lead"]) or (match["lead"] == "this " and month == 5):
            continue
        spelled = True
        if match["year"]:
            yield from _calendar_period(today, int(match["year"]), month, day)
            continue
        latest = today.year - (month > today.month)
        for back in range(YEARS_BACK):
            yield from _calendar_period(today, latest - back, month, day, 0.75 if back else 1.0)
    for year in [] if spelled else _YEAR.findall(text):
        start = today.replace(year=int(year), month=1, day=1)
        yield Period(start, start + relativedelta(years=1))


def _calendar_period(
    today: datetime, year: int, month: int, day: str | None, likelihood: float = 1.0
) -> Iterator[Period]:
    with suppress(ValueError):  # such as 30 February
        start = today.replace(year=year, month=month, day=int(day or 1))
        yield Period(start, start + (_DAY if day else relativedelta(months=1)), likelihood)


def _relative(text: str, now: datetime, today: datetime) -> Iterator[Period]:
    for match in _AGO.finditer(text):
        unit = _DAY * _UNIT_DAYS[match["unit"]]
        then = now - unit * _count(match)
        # People round: "two weeks ago" is seldom 14 days to the hour.
        slack = unit * (1.5 if match["count"] in ("few", "couple") else 0.5)
        yield Period(then - slack, then + slack)
    for match in _LATELY.finditer(text):
        yield Period(now - _DAY * _UNIT_DAYS[match["unit"] or match["one"]] * _count(match), now)
    for which, unit_name in _CALENDAR.findall(text):
        start, length = {
            "week": (today - _DAY * today.weekday(), relativedelta(weeks=1)),
            "month": (today.replace(day=1), relativedelta(months=1)),
            "year": (today.replace(month=1, day=1), relativedelta(years=1)),
        }[unit_name]
        yield Period(start - length, start) if which == "last" else Period(start, now)
    for name in _WEEKDAY.findall(text):
        weekday, days = (5, 2) if name == "weekend" else (WEEKDAYS.index(name), 1)
        start = today - _DAY * ((today.weekday() - weekday - 1) % 7 + 1)
        yield Period(start, start + _DAY * days)
    for name in _NEAR.findall(text):
        start = today - _DAY * _DAYS_BACK.get(name, 0)
        yield Period(start, start + _DAY)


def _count(match: re.Match[str]) -> int:
    count = match["count"] or "1"
    return NUMBERS.get(count) or int(count)
