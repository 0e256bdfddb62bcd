import random
import string
from datetime import UTC, datetime, timedelta

import pytest

from backstory import InputError
from backstory.model.framing import framed
from backstory.model.history import SessionSource, Todo, Turn
from backstory.model.results import Recorded
from backstory.model.validation import MAX_TURN
from tests.turns import bytes_on_disk, turn


def made_up_key(seed):
    return (
        "sk-ant-api03-"
        + "".join(random.Random(seed).choices(string.ascii_letters + string.digits, k=93))
        + "AA"
    )


def capture(transport, session, *turns, **source):
    return transport.call(
        "capture", Recorded, session=SessionSource("codex", session, **source), turns=list(turns)
    )


def test_a_recorded_turn_comes_back_with_its_source(memory):
    memory.record([turn("Staging shares the billing database", id=7, session="monday")], project="shop")

    [hit] = memory.search("staging")

    assert (hit.kind, hit.text, hit.project) == ("turn", "Staging shares the billing database", "shop")
    assert (hit.session, hit.source_id, hit.time) == ("monday", "7", datetime(2026, 3, 2, 10, tzinfo=UTC))


def test_recording_twice_adds_nothing(memory):
    turns = [turn("first"), turn("second")]
    assert memory.record(turns) == Recorded(added=2)
    assert memory.record(iter([*turns, turn("third")])) == Recorded(added=1, known=2)
    assert [session.turns for session in memory.sessions()] == [3]


def test_the_same_words_twice_are_two_turns_even_without_ids(memory):
    turns = [{"text": "yes"}, {"speaker": "assistant", "text": "Delete it too?"}, {"text": "yes"}]
    assert memory.record(turns) == Recorded(added=3)
    assert memory.record(turns) == Recorded(known=3)


def test_two_projects_may_use_the_same_ids(memory):
    memory.record([turn("about the shop", id="1")], project="shop")
    memory.record([turn("about the blog", id="1")], project="blog")

    assert {session.project for session in memory.sessions()} == {"shop", "blog"}
    with pytest.raises(InputError, match=r"Several sessions.*s-"):
        memory.show("s1")


@pytest.mark.parametrize(
    ("bad", "complaint"),
    [
        ({"speaker": "user"}, "needs `text`"),
        ("a string", "must be a mapping"),
        ({"text": "x", "time": "01/02/2026"}, "ambiguous"),
        ({"text": "x" * (MAX_TURN + 1)}, "limit"),
    ],
)
def test_one_bad_turn_is_named_and_nothing_is_recorded(memory, bad, complaint):
    with pytest.raises(InputError, match=f"Turn 2: .*{complaint}"):
        memory.record([turn("fine"), bad])
    assert memory.sessions() == []


def test_text_that_no_database_takes_is_still_kept(memory):
    memory.record([turn("nul \0 and half \ud83d a pair", id="\ud83d", session="a\0b", speaker="\ud83d")])
    assert "a pair" in memory.search("pair")[0].text


def test_no_write_path_puts_a_secret_on_disk(memory, transport):
    keys = [made_up_key(seed) for seed in range(7)]

    memory.record([turn(f"use {keys[0]} for <private>the hushed launch</private> now")])
    memory.remember(f"The key is {keys[1]}")
    command = Turn(
        "1", "command", "assistant", f"curl -H 'x-api-key: {keys[2]}'", output=keys[3], exit_code=1
    )
    todo = Turn("2", "todo", "assistant", "", todos=(Todo(f"rotate {keys[4]}", "pending"),), files=(keys[5],))
    capture(transport, "a", command, todo, title=f"Try {keys[6]}")

    disk = bytes_on_disk().lower()
    assert b"rotate" in disk
    assert [key for key in keys if key[20:40].lower().encode() in disk] == []
    assert b"hush" not in disk


def test_our_own_injection_is_not_recorded(memory):
    memory.record([turn(f"{framed('an old decision')}\nfix the build")])
    assert memory.show("s1").turns[0].text.strip() == "fix the build"


def test_copies_in_a_resumed_session_are_dropped(memory, transport):
    first = Turn("1", "prompt", "user", "add a cart", copy_id="x")
    capture(transport, "original", first)
    capture(transport, "resumed", first, Turn("2", "prompt", "user", "now a checkout", copy_id="y"))

    assert [kept.text for kept in memory.show("resumed").turns] == ["now a checkout"]


def test_what_is_said_in_a_pause_is_never_captured(memory, transport):
    start = datetime(2026, 3, 2, 10, tzinfo=UTC)
    for minute, paused in ((10, True), (20, False)):
        transport.context.clock = lambda minute=minute: start + timedelta(minutes=minute)
        transport.call("pause", type(None), paused=paused)
    said = [Turn(str(n), "prompt", "user", f"at {n}", start + timedelta(minutes=n)) for n in (5, 15, 25)]

    capture(transport, "around", *said)
    capture(transport, "within", said[1], title="at 15")

    assert [session.id for session in memory.sessions()] == ["around"]
    assert [kept.text for kept in memory.show("around").turns] == ["at 5", "at 25"]


def test_a_title_or_a_summary_that_may_retell_a_pause_is_left_out(memory, transport):
    def at(minute):
        return datetime(2026, 3, 2, 10, minute, tzinfo=UTC)

    for minute, paused in ((10, True), (20, False), (30, False)):
        transport.context.clock = lambda minute=minute: at(minute)
        transport.call("pause", type(None), paused=paused)

    for session, began, ended in (("before", 1, 5), ("around", 5, 25), ("after", 21, 25)):
        summary = Turn("1", "compaction", "assistant", "A summary", at(ended))
        capture(transport, session, summary, title="A title", time=at(began))
    capture(transport, "around", title="A later title", time=at(5))

    kept = {
        one.id: (one.title == "A title", [turn.text for turn in memory.show(one.id).turns])
        for one in memory.sessions()
    }
    assert kept == {"before": (True, ["A summary"]), "around": (False, [""]), "after": (True, ["A summary"])}
    assert not memory.show("around").session.title
