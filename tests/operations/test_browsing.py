from datetime import UTC, datetime, timedelta

import pytest

from backstory.model.browsing import Facets, Located, Overview, Transcript
from backstory.model.errors import NotFoundError
from backstory.model.notes import Note
from backstory.model.results import Session
from backstory.model.scopes import Caller
from tests.machines import machines  # noqa: F401
from tests.web.history import CARTS, capture, inject, steps

MINUTE, DAY = timedelta(minutes=1), timedelta(days=1)


def test_sessions_are_filtered_and_paged(transport):
    now = datetime.now(UTC)
    capture(transport, "a", CARTS, title="100% of Carts", start=now - 9 * DAY)
    capture(transport, "b", CARTS[:1], title="Spam", project="mailer", client="codex", start=now - 5 * DAY)
    capture(transport, "c", CARTS[:1], title="Looks around", parent="a", start=now - 9 * DAY)

    def found(**filters):
        return "".join(one.id for one in transport.call("browse_sessions", list[Session], **filters))

    assert (found(), found(automated=True), found(offset=1, limit=1)) == ("ba", "bac", "a")
    assert (found(project="mailer"), found(client="claude-code")) == ("b", "a")
    assert (found(words="carts of"), found(words="%"), found(words="carts spam")) == ("a", "a", "")
    assert (found(since=now - 6 * DAY), found(until=now - 6 * DAY)) == ("b", "a")
    assert transport.call("facets", Facets) == Facets(("mailer", "shop"), ("claude-code", "codex"))
    assert [one.id for one in transport.call("transcript", Transcript, id="a").subagents] == ["c"]
    assert transport.call("transcript", Transcript, id="c").parent.id == "a"


@pytest.mark.parametrize(("moment", "follows"), [("prompt", 10), ("command", 9)])
def test_an_injection_is_on_one_page_after_the_turn_that_it_followed(transport, moment, follows):
    time = inject(transport, "s", "Settled before.", moment=moment)
    # Turn 10, a prompt, is stamped just after the hook ran.
    capture(transport, "s", steps(25), start=time - 10 * MINUTE + timedelta(seconds=1))
    inject(transport, "s", "", moment="start")
    pages = [transport.call("transcript", Transcript, id="s", offset=at, limit=10) for at in (0, 10, 20)]
    turns = [turn.id for page in pages for turn in page.turns]
    [placed] = [one for page in pages for one in page.injections]

    assert placed.after == turns[follows]
    assert (
        transport.call("transcript", Transcript, id="s", limit=10, at=placed.injection.time)
        == pages[follows // 10]
    )
    assert transport.call("transcript", Transcript, id="s", limit=10, turn=turns[19]) == pages[1]


def test_the_overview_counts_by_the_callers_days(transport):
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    capture(transport, "old", CARTS[:1], project="mailer", start=midnight - 40 * DAY)
    late = capture(transport, "late", CARTS, start=midnight - 2 * DAY - 30 * MINUTE)
    task = transport.call("add_task", Note, text="Drop Redis", project="shop")
    for tokens in (10, 30):
        inject(transport, late.id, "Recalled.", reasons={task.id: "open"}, tokens=tokens)

    def active(**zone):
        days = transport.call("overview", Overview, **zone).days
        return [(day.date, day.sessions, day.turns) for day in days if day.turns]

    assert active() == [((midnight - 3 * DAY).date(), 1, 6)]
    assert active(utc_offset_minutes=60) == [((midnight - 2 * DAY).date(), 1, 6)]
    overview = transport.call("overview", Overview)
    assert [(one.latest.id, one.open_tasks) for one in overview.projects] == [("late", 1), ("old", 0)]
    assert (overview.injections, overview.tokens) == ({"prompt": 2}, 40)
    assert [(one.tokens, one.session.id) for one in overview.latest] == [(30, "late"), (10, "late")]
    assert [(note.id, times) for note, times in overview.most_recalled] == [(task.id, 2)]


def test_the_latest_injections_go_by_their_time_and_not_by_their_arrival(machines):  # noqa: F811
    desk, laptop = machines.new(), machines.new()
    for tokens, machine in enumerate((desk, laptop, desk), 1):
        inject(machine.transport, "s", "Recalled.", tokens=tokens)

    desk.takes(laptop)

    assert [one.tokens for one in desk.overview().latest] == [3, 2, 1]
    assert [one.brief.tokens for one in desk.last(limit=3)] == [3, 2, 1]


def test_injections_and_private_notes_reach_no_other_owner_and_no_role(transport):
    capture(transport, "s", CARTS)
    note = transport.call("remember", Note, text="I am left-handed.", layer="user")
    inject(transport, "s", note.text, reasons={note.id: "profile"})
    assert transport.call("locate", list[Located], ids=[note.id, "nothing"]) == [Located(note.id, note.kind)]
    assert transport.call("transcript", Transcript, id="s").injections

    bob = transport.acting_for(Caller("bob"))
    assert bob.call("locate", list[Located], ids=[note.id]) == []
    for other in (bob, transport.acting_for(Caller(agent="reviewer"))):
        overview = other.call("overview", Overview)
        assert (overview.tokens, overview.latest, overview.most_recalled) == (0, (), ())
        assert other.call("transcript", Transcript, id="s").injections == ()


def test_a_turn_of_another_session_is_not_found(transport):
    capture(transport, "a", CARTS)
    capture(transport, "b", steps(1))
    turn = transport.call("transcript", Transcript, id="b").turns[0]
    with pytest.raises(NotFoundError, match="has no turn"):
        transport.call("transcript", Transcript, id="a", turn=turn.id)


def test_a_job_does_not_say_where_a_project_stands(transport):
    capture(transport, "work", CARTS, start=datetime.now(UTC) - DAY)
    capture(transport, "nightly", CARTS[:1], client="run", interactive=False)

    assert [one.latest.id for one in transport.call("overview", Overview).projects] == ["work"]
