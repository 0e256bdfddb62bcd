import pytest


@pytest.fixture
def waiting(memory):
    old = memory.remember("Use npm", kind="rule", subject="packages")
    rules = [("Use pnpm", "packages"), ("Sign every commit", None), ("Write tests first", None)]
    return old, *(memory.remember(text, kind="rule", subject=key, author="agent") for text, key in rules)


def statuses(memory, notes):
    return [memory.show(note.id).note.status for note in notes]


def test_review_lists_what_waits_and_what_it_would_retire(run, waiting):
    assert f"Approving it retires:\n  {waiting[0].id}" in run("review").out
    assert [note["id"] for note in run("review", "--json").json["pending"]] == [one.id for one in waiting[1:]]


def test_flags_settle_and_a_wrong_id_settles_nothing(run, memory, waiting):
    assert run("review", "--approve", waiting[1].id, "--reject", "n-unknown").status == 1
    assert len(memory.notes(pending=True)) == 3
    assert run("review", "--approve", waiting[1].id, "--reject", waiting[2].id).status == 0
    assert statuses(memory, waiting) == ["superseded", "current", "archived", "pending"]


def test_a_terminal_is_asked_about_each(run, memory, waiting, monkeypatch):
    monkeypatch.setattr("backstory.cli.review.can_ask", lambda: True)
    assert run("review", stdin=b"A\nwhat\nr\nq\n").status == 0
    assert statuses(memory, waiting) == ["superseded", "current", "archived", "pending"]


def test_a_close_note_is_shown_and_the_conflict_can_be_settled(run, memory, monkeypatch):
    old = memory.remember("We deploy to Heroku")
    assert old.id in run("remember", "We moved deploys to Fly.io").out
    assert [pair["older"]["id"] for pair in run("review", "--json").json["conflicts"]] == [old.id]
    monkeypatch.setattr("backstory.cli.review.can_ask", lambda: True)
    run("review", stdin=b"n\n")
    assert statuses(memory, [old]) == ["superseded"]
