import time
from datetime import datetime

import pytest

from backstory.cli.times import typed_deadline, typed_time

NOW = datetime.fromisoformat("2026-03-11T15:00-04:00")  # a Wednesday, three days into summer time


@pytest.fixture(autouse=True)
def in_new_york():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TZ", "EST5EDT,M3.2.0,M11.1.0")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("3d", "2026-03-08T15:00-04:00"),
        (" 2 Weeks  ago", "2026-02-25T15:00-04:00"),
        ("an hour ago", "2026-03-11T14:00-04:00"),
        ("last week", "2026-03-04T15:00-04:00"),
        ("Yesterday", "2026-03-10T00:00-04:00"),
        ("friday", "2026-03-06T00:00-05:00"),
        ("wednesday", "2026-03-11T00:00-04:00"),
        ("last wednesday", "2026-03-04T00:00-05:00"),
        ("2026-02-01", "2026-02-01T00:00-05:00"),
        ("1 Feb 2026", "2026-02-01T00:00-05:00"),
        ("2026/02/01 9:30", "2026-02-01T09:30-05:00"),
        ("2026-02-01T09:30Z", "2026-02-01T09:30Z"),
        ("2026-02-01T09:30+00:00", "2026-02-01T09:30Z"),
        ("2026-02-01 09:30 +0900", "2026-02-01T00:30Z"),
        ("2026-02", "2026-02-01T00:00-05:00"),
        ("March", "2026-03-01T00:00-05:00"),
        ("jun", "2025-06-01T00:00-04:00"),
        ("1769938200", "2026-02-01T09:30Z"),
    ],
)
def test_times_as_people_type_them(typed, meant):
    assert typed_time(typed, NOW) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("yesterday", "2026-03-10T23:59:59.999999-04:00"),
        ("2026-02-01", "2026-02-01T23:59:59.999999-05:00"),
        ("March 2025", "2025-03-31T23:59:59.999999-04:00"),
        ("2024-02", "2024-02-29T23:59:59.999999-05:00"),
        ("2026-02-01T00:00", "2026-02-01T00:00-05:00"),
    ],
)
def test_until_counts_a_day_whole(typed, meant):
    assert typed_time(typed, NOW, end_of_day=True) == datetime.fromisoformat(meant)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("1/2/2026", "ambiguous"),
        ("soonish", "not a date"),
        ("", "empty"),
        ("99999y", "too far"),
        ("3m", "lacks"),
    ],
)
def test_a_doubtful_time_is_refused_with_its_cause(run, typed, cause):
    ran = run("search", "x", "--since", typed)
    assert ran.status == 2
    assert cause in ran.err


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("next week", "2026-03-18T15:00-04:00"),
        ("march", "2026-03-31T23:59:59.999999-04:00"),
        ("in June", "2026-06-30T23:59:59.999999-04:00"),
        ("feb", "2027-02-28T23:59:59.999999-05:00"),
    ],
)
def test_a_deadline_lies_ahead(typed, meant):
    assert typed_deadline(typed, NOW) == datetime.fromisoformat(meant)
