"""The pairs are invented and model-labelled. All of a file's pairs share one project, with no links."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from backstory import Memory
from backstory.model.scopes import Caller
from backstory.operations.remembering import save_note
from backstory.operations.writing import writing
from backstory.transport.in_process import InProcess
from tests.turns import turn

PAIRS = Path(__file__).parent / "pairs"


def misses(path, leader, folder):
    pairs = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    with closing(InProcess.open(folder, Caller())) as transport:
        # `remember` would also search for each note's like, which doubles the time.
        for age in ("older", "newer"):
            for pair in pairs:
                with writing(transport.context, "person") as write:
                    save_note(write, text=pair[age], project="shop")
        memory = Memory(transport)
        assert len(memory.notes()) == 2 * len(pairs)
        return [memory.search(pair["question"], project="shop")[0].text != pair[leader] for pair in pairs]


@pytest.mark.parametrize(("name", "leader"), [("changed", "newer"), ("alike", "older")])
def test_a_changed_fact_leads_and_a_look_alike_does_not(tmp_path, name, leader):
    missed = [miss for path in PAIRS.glob(f"{name}-*") for miss in misses(path, leader, tmp_path / path.stem)]
    print(f"{name}: the {leader} note is the first hit in {missed.count(False)} of {len(missed)}")
    assert len(missed) >= 120
    assert sum(missed) <= len(missed) / 10


def test_an_unlinked_change_is_shown_as_a_possible_conflict(memory, transport):
    old = memory.remember("We deploy to Heroku", project="shop")
    memory.remember("Access tokens expire after 15 minutes", project="shop")
    memory.remember("Refresh tokens expire after 30 days", project="shop")
    new = memory.remember("We moved deploys to Fly.io", project="shop")

    first, second = memory.search("where do we deploy?", project="shop", limit=2)

    assert [close.id for close in new.close] == [old.id]
    assert (first.id, first.conflicts_with, second.conflicts_with) == (new.id, (old.id,), (new.id,))
    assert [(pair.newer.id, pair.older.id) for pair in transport.call("conflicts", list)] == [
        (new.id, old.id)
    ]


@pytest.mark.parametrize(
    ("later", "leader"),
    [("We moved deploys to Fly.io", "Fly.io"), ("Should we have moved deploys to Fly.io?", "Heroku")],
)
def test_what_a_person_said_later_leads_unless_it_only_asks(memory, later, leader):
    memory.record([turn("We deploy to Heroku", session="a", time="2026-03-02")], project="shop")
    memory.record([turn(later, session="b", time="2026-06-02")], project="shop")

    assert leader in memory.search("where do we deploy?", project="shop")[0].text
    assert "Heroku" in memory.search("where did we deploy in March 2026?", project="shop")[0].text


def test_another_project_changes_nothing_here(memory):
    here = memory.remember("We deploy to Heroku", project="shop")
    memory.remember("We moved deploys to Fly.io", project="blog")

    first = memory.search("where do we deploy?", project="shop")[0]

    assert (first.id, first.conflicts_with) == (here.id, ())
