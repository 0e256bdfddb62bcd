import random
from datetime import UTC, datetime, timedelta, timezone

import pytest

from backstory.model.dates import spelled_time
from backstory.model.errors import InputError

SPELLINGS = [
    "%Y/%m/%d %H:%M %z",
    "%a %Y-%m-%d %H:%M %z",
    "%d %B %Y, %I:%M %p %z",
    "%B %d, %Y %H:%M UTC%z",
    "%d %b %Y %H:%M gmt %z",
    "%a, %d %b %Y %H:%M:%S %z",
    "%a %b %d %H:%M:%S %Y %z",
    "%a %b %d %Y %H:%M:%S GMT%z (Some Standard Time)",
]


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_moment(spelling):
    chance = random.Random(0)
    for _ in range(100):
        zone = timezone(timedelta(minutes=30 * chance.randint(-24, 28)))
        moment = datetime(2020, 1, 1, tzinfo=zone) + timedelta(minutes=chance.randrange(5_000_000))
        assert spelled_time(moment.strftime(spelling)) == moment


@pytest.mark.parametrize(
    ("typed", "first", "last"),
    [
        ("February 2028", "2028-02-01", "2028-02-29"),
        ("2027-06", "2027-06-01", "2027-06-30"),
        ("2027", "2027-01-01", "2027-12-31"),
        ("13.6.2027", "2027-06-13", "2027-06-13"),
    ],
)
def test_a_month_or_a_year_means_the_day_that_is_asked_for(typed, first, last):
    for day, meant in (("first", first), ("last", last)):
        assert spelled_time(typed, day=day) == datetime.fromisoformat(meant).replace(tzinfo=UTC)


@pytest.mark.parametrize("day", [None, "first", "last"])
@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("Fri 01/02/2025", "could be swapped"),
        ("2025-03-01 10:00 IST", "ambiguous abbreviation"),
        ("2025-03-01 10:00 (IST)", "ambiguous abbreviation|not a date"),
        ("3 March", "lacks a year"),
        ("2025-03-01 10:00 +9900", "not a date"),
        ("9" * 30, "not a date"),
        ("", "not a date"),
    ],
)
def test_what_is_unsure_is_refused_with_its_cause(typed, cause, day):
    with pytest.raises(InputError, match=cause):
        spelled_time(typed, day=day)
