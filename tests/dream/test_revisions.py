"""An explanation stays true when later work revises it."""

from datetime import timedelta

import pytest

from backstory.dream import dates
from backstory.dream.explanations import STEP
from backstory.dream.explanations.revisions import bearing, revisions_in
from backstory.model.history import SessionSource, Turn
from backstory.operations.recording import capture
from tests.dream.dreaming import SQLITE, both, dream
from tests.dream.worklog import ROOT, START, commit, edit, prompt, unstored, work

FAULT = "The bank rejects a refund of zero cents, so `cancel_order` failed for a free order."
FIRST = commit("Skip empty refunds", FAULT, "Skip the call to the bank when nothing was paid for the order.")
TAKEN_BACK = "`cancel_order` no longer skips the bank for a refund of zero cents."
SECOND = commit("Void free orders", TAKEN_BACK)
REQUIRED = "“Exports should never include archived invoices or drafts”"
BUILT = "“`OrderList` should only load one page”\n\nDone at the time: It pages, and so do the `savedFilters`."


@pytest.mark.parametrize(
    ("note", "lines", "is_revised"),
    [
        (FAULT, [SECOND], True),
        (FAULT, [commit("Time it", "`cancel_order` no longer writes to the slow log.")], False),
        (FAULT, [commit("Count them", "Count each refund of zero cents in `cancel_order`.")], False),
        (FAULT, [prompt("Please remove cancel_order"), edit("pay.py")], True),
        (FAULT, [prompt("Please remove cancel_order")], False),
        (FAULT, [prompt("Do not remove cancel_order"), edit("pay.py")], False),
        (BUILT, [prompt("OrderList is cluttered. Remove the saved filters"), edit("list.ts")], True),
        (BUILT, [prompt("OrderList is cluttered. Remove the footer"), edit("list.ts")], False),
        (REQUIRED, [commit("Export more", "Exports no longer skip archived invoices or drafts.")], True),
        (REQUIRED, [commit("Export faster", "Exports no longer sort the invoices.")], False),
    ],
)
def test_only_work_that_takes_back_what_a_note_says_revises_it(note, lines, is_revised):
    assert any(bearing(one, note) for _, one in revisions_in(*unstored(*lines))) == is_revised


def store(transport, day, *lines):
    time = START + timedelta(days=day)
    turns = [
        Turn(**{"source_id": str(at), "speaker": "assistant", "time": time + timedelta(seconds=at)} | line)
        for at, line in enumerate(lines)
    ]
    session = SessionSource("claude-code", f"day{day}", folder=ROOT)
    capture(transport.context, session=session, turns=turns, project="shop")


@both
@pytest.mark.parametrize("dreams", [[(0, 3)], [(0,), (3,)], [(3,), (0,)]])
def test_a_note_tells_what_came_later_in_whatever_order_it_is_dreamed(transport, memory, dreams):
    for days in dreams:
        for day in days:
            store(transport, day, SECOND if day else FIRST)
        *_, change = dream(transport, STEP) or [None]
    [note] = memory.notes()
    [later] = (one.reference for one in change.evidence if one.reference in note.text)

    assert note.text.split("\n\n")[3:] == [
        f"Later, on 2025-03-04, committed “Void free orders”: {TAKEN_BACK} ({later})"
    ]
    assert dream(transport, STEP, again=True) == []


@SQLITE
def test_earlier_work_and_another_projects_revise_nothing(transport, memory):
    work(transport, SECOND)
    work(transport, FIRST)
    work(transport, SECOND, project="till")
    dream(transport, STEP)

    assert ["Later" in note.text for note in memory.notes()] == [False]


@SQLITE
def test_a_note_is_archived_when_its_session_grows_and_takes_it_back(transport, memory):
    built = [prompt("Refunds should never exceed the captured amount"), edit("pay.py")]
    store(transport, 0, *built)
    dream(transport, STEP)
    store(transport, 0, *built, prompt("Undo it"), edit("pay.py"))

    assert [one.action for one in dream(transport, STEP)] == ["archive"]
    assert dream(transport, STEP, again=True) == []


@SQLITE
def test_a_quoted_message_keeps_its_own_words_for_time(transport, memory):
    work(transport, commit("Skip empty refunds", f"{FAULT} When one was cancelled today, it hung."))
    dream(transport, STEP, dates.STEP)

    assert ["cancelled today" in note.text for note in memory.notes()] == [True]


@SQLITE
def test_a_forgotten_revision_is_quoted_no_more(transport, memory):
    work(transport, FIRST)
    dream(transport, STEP)
    work(transport, SECOND)
    [change] = dream(transport, STEP)
    memory.forget(change.evidence[-1].reference)
    dream(transport, STEP, again=True)

    assert [(FAULT in note.text, TAKEN_BACK in note.text) for note in memory.notes()] == [(True, False)]
