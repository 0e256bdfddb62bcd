from datetime import datetime, timedelta, timezone

import pytest

from backstory.recall.periods import periods_named

# A Monday, early enough that it is still Sunday in UTC.
NOW = datetime(2026, 6, 15, 1, 0, tzinfo=timezone(timedelta(hours=9)))


@pytest.mark.parametrize(
    ("words", "start", "end"),
    [
        ("yesterday", "2026-06-14", "2026-06-15"),
        ("last Tuesday", "2026-06-09", "2026-06-10"),
        ("last monday", "2026-06-08", "2026-06-09"),
        ("last weekend", "2026-06-13", "2026-06-15"),
        ("last week", "2026-06-08", "2026-06-15"),
        ("last month", "2026-05-01", "2026-06-01"),
        ("in the past 3 days", "2026-06-12", "2026-06-15"),
        ("two weeks ago", "2026-05-28", "2026-06-04"),
        ("in March", "2026-03-01", "2026-04-01"),
        ("in November", "2025-11-01", "2025-12-01"),
        ("on 3rd of May, 2024", "2024-05-03", "2024-05-04"),
        ("Sept 9", "2025-09-09", "2025-09-10"),
        ("2025-02-28", "2025-02-28", "2025-03-01"),
        ("in 2023", "2023-01-01", "2024-01-01"),
    ],
)
def test_a_named_time_becomes_its_days(words, start, end):
    period = periods_named(f"what broke {words}?", NOW)[0]
    assert (f"{period.start:%F}", f"{period.end:%F}") == (start, end)


@pytest.mark.parametrize("words", ["this may fail", "march the list", "port 2024", "30 February 2024"])
def test_other_words_name_no_time(words):
    assert periods_named(words, NOW) == []
