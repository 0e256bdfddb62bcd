import random
import time
from datetime import UTC, date, datetime

import pytest

from backstory.dream import dates
from backstory.dream.dates.phrases import dated
from tests.dream.dreaming import SQLITE
from tests.dream.tidying import Shelf

pytestmark = SQLITE

THURSDAY = date(2026, 3, 5)


def on_thursday(text, **how):
    return dated(text, lambda *_: THURSDAY, **how)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We moved to Fly.io yesterday.", "We moved to Fly.io on 2026-03-04."),
        ("Yesterday the queue backed up.", "On 2026-03-04 the queue backed up."),
        ("CI is red since yesterday", "CI is red since 2026-03-04"),
        ("As of today, exports are CSV.", "As of 2026-03-05, exports are CSV."),
        ("We shipped it today.", "We shipped it on 2026-03-05."),
        ("The report is due today.", "The report is due 2026-03-05."),
        ("Yesterday's deploy broke login.", "The 2026-03-04 deploy broke login."),
        ("It crashed the day before yesterday.", "It crashed on 2026-03-03."),
        ("It crashed last night.", "It crashed on the night of 2026-03-04."),
        ("Keys were rotated this morning.", "Keys were rotated on the morning of 2026-03-05."),
        ("The freeze starts tomorrow.", "The freeze starts on 2026-03-06."),
        ("Reply by tomorrow!", "Reply by 2026-03-06!"),
        ("We agreed on it last Friday.", "We agreed on it on 2026-02-27."),
        ("We met last Thursday.", "We met on 2026-02-26."),
        ("We met last Tuesday.", "We met last Tuesday (as of 2026-03-05)."),
        ("The audit is next Monday.", "The audit is on 2026-03-09."),
        ("The audit is next Friday.", "The audit is next Friday (as of 2026-03-05)."),
        ("It was patched 3 days ago.", "It was patched on 2026-03-02."),
        ("It was patched \uff13 days ago.", "It was patched on 2026-03-02."),
        ("It was patched two weeks ago.", "It was patched around 2026-02-19."),
        ("It began about six months ago.", "It began around September 2025."),
        ("It broke a few days ago.", "It broke a few days ago (as of 2026-03-05)."),
        ("We dropped IE last month.", "We dropped IE in February 2026."),
        ("Ana left last week.", "Ana left in the week of 2026-02-23."),
        ("Last year's audit found it.", "The 2025 audit found it."),
        ("We ran `date -d yesterday` yesterday.", "We ran `date -d yesterday` on 2026-03-04."),
        ("- It failed yesterday\r\n- ok", "- It failed on 2026-03-04\r\n- ok"),
    ],
)
def test_a_relative_time_becomes_its_date_once(text, expected):
    assert on_thursday(text) == expected
    assert on_thursday(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "Yesterday's logs are rotated nightly.",
        "It was patched f\u0131ve days ago.",
        "It broke TH\u0130S WEEK, and broke last fr\u0131day.",
        "The report covers last week.",
        "The job exports yesterday's orders.",
        "The picker defaulted to today, as it does by default.",
        "Today the parser handles only JSON.",
        "The mirror is only fetched lazily today.",
        "We billed on the last Friday of the month.",
        "We fixed it in the last week.",
        "It showed 2 days ago for new posts.",
        "It broke two or three days ago.",
        "It broke twenty two days ago.",
        "It broke 1.5 years ago.",
        "We renamed the Today tab.",
        "If it failed yesterday, retry it.",
        "We moved logs/yesterday and yesterday.csv and --since=yesterday and get_today().",
        'Ana said "it worked yesterday".',
        'Ana wrote "it broke.\nIt worked yesterday".',
        "Ana wrote ‘it didn’t fail yesterday’ and 'it failed last week'.",
        "> It worked yesterday.",
        "It ran:\n```\ngit log --since yesterday # failed\n```",
        "It ran:\n\n    failed yesterday",
    ],
)
def test_code_quotations_and_what_holds_on_any_day_stay(text):
    assert on_thursday(text) == text


def test_no_mix_of_words_touches_code_or_is_dated_twice():
    pieces = [
        "it failed",
        "yesterday",
        "last Tuesday",
        "two weeks ago",
        "tomorrow",
        "since",
        ".",
        "\n",
        "today",
    ]
    pieces += ["`ran yesterday`", "last week's", "will", "a few days ago", "next month"]
    chance = random.Random(5)
    for _ in range(500):
        text = " ".join(chance.choices(pieces, k=6))
        once = on_thursday(text)
        assert once.count("`ran yesterday`") == text.count("`ran yesterday`")
        assert dated(once, lambda sentence, _, text=text: THURSDAY if sentence in text else None) == once


@pytest.fixture
def shelf(transport, monkeypatch):
    if not hasattr(time, "tzset"):
        pytest.skip("the time zone cannot be set here")
    with monkeypatch.context() as patched:
        patched.setenv("TZ", "AAA8")  # eight hours west of UTC
        time.tzset()
        yield Shelf(transport, dates.STEP)
    time.tzset()


def test_each_sentence_counts_from_the_local_day_on_which_it_was_written(shelf):
    shelf.now = datetime(2026, 3, 5, 2, tzinfo=UTC)
    note = shelf.remember("We left Heroku yesterday.", reasons=["It went down last night"])
    shelf.now = datetime(2026, 3, 20, 20, tzinfo=UTC)
    shelf.call("edit", id=note.id, author="agent", text="We left Heroku yesterday. DNS moved yesterday.")

    shelf.dream()

    assert shelf.read(note).text == "We left Heroku on 2026-03-03. DNS moved on 2026-03-19."
    assert shelf.read(note).reasons == ("It went down on the night of 2026-03-03",)
    assert shelf.dream() == []


def test_words_of_unknown_age_and_words_put_back_stay(shelf):
    shelf.remember("We left Render yesterday.", valid_from=datetime(2020, 1, 1, tzinfo=UTC))
    reworded, restored = shelf.remember("It brok yesterday."), shelf.remember("We left Heroku yesterday.")
    shelf.wait(days=5)
    shelf.call("edit", id=reworded.id, author="agent", text="It broke yesterday.")
    assert [change.note for change in shelf.dream()] == [restored.id]

    shelf.call("restore", id=restored.id, version=1)

    assert shelf.dream() == []
