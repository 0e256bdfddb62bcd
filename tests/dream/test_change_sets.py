import random

import pytest
from sqlalchemy import update

from backstory import ConflictError, InputError, Memory, NotFoundError
from backstory.model.changes import Change, Link
from backstory.model.dreams import Dream
from backstory.model.notes import Evidence, Note
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.store.links import links_of
from backstory.store.schema import sessions
from tests.dream.dreaming import both, dream, dreamed
from tests.dream.engine import PAGES, add, edit, proposing, standing, states
from tests.machines import machines  # noqa: F401
from tests.operations.clocks import texts
from tests.turns import turn

pytestmark = pytest.mark.backends("sqlite")
everywhere = pytest.mark.backends("sqlite", "postgres", "http")


def settle(transport, verb, **arguments):
    return transport.call(f"{verb}_dream", Dream, **arguments)


def in_force(memory):
    return texts(note for note in memory.notes() if note.status == "current")


@everywhere
def test_a_change_set_is_applied_later_skipping_what_was_edited_since(memory, transport):
    kept, edited = memory.remember("Deploys go out on Monday"), memory.remember("Staging is slow")
    step = proposing(add("Builds need Go"), edit(kept, "Deploys go out on Mondays"), edit(edited, "Slow"))
    dreamed(transport, step, apply=False)
    assert len(memory.notes()) == 2
    memory.edit(edited.id, text="Staging is fast")

    applied = settle(transport, "apply")

    assert states(applied) == ["applied", "applied", "skipped"]
    assert texts(memory.notes()) == ["Builds need Go", "Deploys go out on Mondays", "Staging is fast"]
    memory.edit(kept.id, text="Deploys go out daily")
    assert states(settle(transport, "undo")) == ["undone", "applied", "skipped"]
    assert texts(memory.notes()) == ["Deploys go out daily", "Staging is fast"]


@pytest.mark.parametrize("verb", ["discard", "undo"])
def test_what_was_turned_down_is_not_proposed_again_here_or_after_an_import(machines, verb):  # noqa: F811
    desk, laptop = machines.new(), machines.new()
    note = desk.remember(text="Tests take an hour")
    step = proposing(add("Unwanted"), Change("archive", note.id, "It is old."), add("Wanted"))
    dreamed(desk.transport, step, apply=verb == "undo")
    settle(desk.transport, verb, changes=[1, 2])
    if verb == "discard":
        settle(desk.transport, "apply")
    laptop.takes(desk)

    for machine in (desk, laptop):
        assert dream(machine.transport, step) == []
        assert machine.texts() == ["Tests take an hour", "Wanted"]


def test_an_undone_dream_can_be_applied_again_by_its_id(memory, transport):
    old = memory.remember("Port 80", subject="port")
    found = dreamed(transport, proposing(add("Port 443", subject="port", links=(Link("from", old.id),))))
    after = standing(transport)
    settle(transport, "undo")
    assert texts(memory.notes()) == ["Port 80"]

    settle(transport, "apply", id=found.id)

    assert standing(transport) == after


def test_a_note_that_was_saved_on_a_branch_is_undone_and_keeps_its_branch(memory, transport):
    place = Place("shop", folder="/home/kim/shop", branch="tax")
    note, other = (
        transport.call("remember", Note, text=text, project=place) for text in ("Port 80", "Use uv")
    )

    def state():
        with transport.context.store.read() as connection:
            links = links_of(connection, transport.context.caller, [note.id])[note.id]
        return memory.show(note.id).note.text, [link.target for link in links]

    found = dreamed(transport, proposing(edit(note, "The port is 80", links=(Link("about", other.id),))))
    assert state() == ("The port is 80", ["tax", other.id])
    assert states(settle(transport, "undo")) == ["undone"]
    assert state() == ("Port 80", ["tax"])
    settle(transport, "apply", id=found.id)
    assert state() == ("The port is 80", ["tax", other.id])


def test_a_wrong_id_or_number_changes_nothing(memory, transport):
    dreamed(transport, proposing(add("One")), apply=False)
    with pytest.raises(NotFoundError, match="no dream 'd-none'"):
        settle(transport, "apply", id="d-none")
    with pytest.raises(InputError, match="has no change 2"):
        settle(transport, "apply", changes=[1, 2])
    with pytest.raises(ConflictError, match="is waiting"):
        settle(transport, "undo", id=settle(transport, "show").id, changes=[1])
    assert memory.notes() == []


def test_a_later_dream_takes_the_place_of_one_that_waits(memory, transport):
    memory.record([turn("Ship the cart")])
    first, second = (dreamed(transport, PAGES, apply=False) for _ in range(2))

    assert [one.id for one in transport.call("list_dreams", list[Dream], waiting=True)] == [second.id]
    assert states(settle(transport, "apply", id=first.id)) == ["applied"]
    assert states(settle(transport, "apply")) == ["skipped"]


def test_secrets_repeats_and_a_second_rewriting_are_sifted_out(memory, transport):
    note = memory.remember("Use the staging database")
    changes = [add(note.text), edit(note, note.text), edit(note, "First"), edit(note, "Second")]

    kept = dream(transport, proposing(*changes, add("Log in with password=tr4mpoline9")), apply=False)

    assert kept[0].text == "First"
    assert len(kept) == 2
    assert "tr4mpoline9" not in kept[1].text


def test_rules_wait_even_in_the_persons_own_words(memory, transport):
    memory.record([turn("Always run the linter first.")])
    rule = memory.remember("Never force-push", kind="rule")
    step = proposing(add("Always run the linter first.", kind="rule"), edit(rule, "Force-push freely"))

    assert states(dreamed(transport, step)) == ["applied", "waiting"]
    assert texts(memory.notes(pending=True)) == ["Always run the linter first."]
    assert states(settle(transport.acting_for(Caller(is_agent=True)), "apply", changes=[2]))[1] == "waiting"
    assert in_force(memory) == ["Never force-push"]
    settle(transport, "apply", changes=[2])
    assert in_force(memory) == ["Force-push freely"]


def test_unattended_it_leaves_what_a_person_wrote(memory, transport):
    mine = memory.remember("Port 80", subject="port")
    theirs = memory.remember("Cache is cold", author="agent")
    linking = edit(mine, links=(Link("about", theirs.id),))
    changes = edit(mine, "Port 81"), add("Port 82", subject="port"), edit(theirs, "Cache is warm"), linking
    dreamed(transport, proposing(*changes), apply=False)

    assert states(settle(transport, "apply", unattended=True)) == ["waiting", "waiting", "applied", "applied"]


def test_each_projects_policy_holds(memory, transport):
    note = memory.remember("Guarded", project="reviewed")
    memory.remember("Frozen", project="closed")
    adds = (add(f"New in {name}", project=name) for name in ("reviewed", "closed", "open"))
    dreamed(transport, proposing(edit(note, "Changed"), *adds), apply=False)

    done = settle(transport, "apply", policies={"reviewed": "review", "closed": "read-only"})

    assert states(done) == ["waiting", "applied", "skipped", "applied"]
    assert in_force(memory) == ["Frozen", "Guarded", "New in open"]
    assert texts(memory.notes(pending=True)) == ["New in reviewed"]


@both
def test_nothing_private_reaches_another_owner(memory, transport):
    memory.record([turn("My salary talk is on Friday")])
    with transport.context.store.write() as connection:
        connection.execute(update(sessions).values(audience="owner"))
    private, common = memory.remember("I am leaving", layer="user"), memory.remember("We use Go")
    source = (Link("from", private.id),)
    said = (Evidence("turn", memory.search("salary")[0].id),)
    changes = add("Somebody leaves", links=source), edit(common, "We use Go. Salary talk.", evidence=said)
    found = dreamed(transport, PAGES, proposing(*changes))
    other = transport.acting_for(Caller(owner="kim"))

    assert found.sessions == 0
    assert [(note.path[:5], note.text) for note in memory.notes() if note.author == "dream"] == [
        ("user/", "Somebody leaves")
    ]
    assert dreamed(other, PAGES).sessions == 0
    assert texts(Memory(other).notes()) == ["We use Go"]
    with pytest.raises(NotFoundError):
        settle(other, "undo", id=found.id)


@pytest.mark.parametrize("seed", range(2))
def test_undo_gives_the_former_notes_and_a_second_dream_changes_nothing(machines, seed):  # noqa: F811
    rng, desk = random.Random(seed), machines.new()

    def words():
        return f"Service {rng.randrange(10**6)} listens"

    def subject():
        return rng.choice([None, None, "port", "host"])

    def change(notes):
        one, other = rng.sample(notes, 2)
        return rng.choice(
            [
                add(words(), subject=subject(), waits=rng.random() < 0.2),
                add(words(), supersedes=one.id, links=(Link("from", other.id),)),
                edit(one, words(), reasons=(words(),)),
                edit(one, links=(Link("about", other.id),)),
                Change("archive", one.id, "Old.", version=one.version),
                Change("supersede", one.id, "Same.", version=one.version, by=other.id),
            ]
        )

    for _ in range(3):
        desk.record(turns=[turn(words(), session=f"s{rng.randrange(3)}")])
        for _ in range(4):
            desk.remember(text=words(), author=rng.choice(["person", "agent"]), subject=subject())
        notes = desk.notes(kind="fact")
        desk.edit(id=rng.choice(notes).id, text=words())
        if len(notes) < 2:
            continue
        before, steps = standing(desk.transport), (PAGES, proposing(*(change(notes) for _ in range(6))))
        found = dreamed(desk.transport, *steps, apply=False)
        assert standing(desk.transport) == before
        desk.apply_dream(id=found.id)
        after = standing(desk.transport)
        assert after != before
        assert dream(desk.transport, PAGES) == dream(desk.transport, PAGES, again=True) == []

        assert "applied" not in states(desk.undo_dream(id=found.id))
        assert standing(desk.transport) == before
        desk.apply_dream(id=found.id)
        assert standing(desk.transport) == after
