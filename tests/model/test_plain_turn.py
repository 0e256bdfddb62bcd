from datetime import UTC, datetime

import pytest

from backstory.model.errors import InputError
from backstory.model.history import Turn
from backstory.model.plain import plain_turn

NOON = datetime(2024, 2, 1, 12, tzinfo=UTC)


def test_keys_may_have_any_case_and_other_spellings():
    fields = {"ID": 0, "Session": 7, "TIME": NOON, "Role": "AI", "Content": " as it is\n"}
    assert plain_turn(fields) == ("7", Turn("0", "reply", "AI", " as it is\n", NOON))


@pytest.mark.parametrize(
    "time",
    [
        NOON.replace(tzinfo=None),
        "2024-02-01T13:00:00+01:00",
        "2024/02/01 12:00",
        "Thu, 01 Feb 2024 12:00:00 GMT",
        "12:00 pm on 1 February, 2024",
        1706788800,
        1706788800000,
        "1706788800",
    ],
)
def test_spellings_of_one_time_agree(time):
    assert plain_turn({"text": "x", "time": time})[1].time == NOON


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time": "2024-02-01T09:30:00." + "0" * 100}, "`time` is not a date"),
        ({"time": "01/02/2024"}, "`time` is ambiguous"),
        ({"time": "March 5"}, "`time` lacks"),
        ({"time": "1 Feb 2024 12:00 IST"}, "`time` names its zone"),
        ({"time": "soon"}, "`time` is not"),
        ({"time": float("inf")}, "`time` is not"),
        ({"text": 3}, "`text`"),
        ({"id": []}, "`id`"),
    ],
)
def test_a_bad_field_is_named(fields, cause):
    with pytest.raises(InputError, match=cause):
        plain_turn({"text": "x"} | fields)


def test_the_speaker_decides_the_form():
    forms = [
        plain_turn({"text": "x", "speaker": name})[1].form for name in ("Bot", "tool:ls", "system", "Aida")
    ]
    assert forms == ["reply", "tool", "tool", "prompt"]


def test_a_missing_id_follows_from_what_was_said():
    first, again, other = (plain_turn({"text": text})[1].source_id for text in "aab")
    assert first == again != other
