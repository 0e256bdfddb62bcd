import random
import shutil
import sqlite3
import string
from contextlib import closing
from dataclasses import replace

import pytest

from backstory import InputError, Memory, NotFoundError
from backstory.model.history import SessionSource, Turn
from backstory.model.projects import Place
from backstory.model.results import Brief, Forgotten
from backstory.store.database import Store
from tests.machines import machines  # noqa: F401
from tests.turns import bytes_on_disk, turn

in_a_file = pytest.mark.backends("sqlite", "http")


def test_a_forgotten_turn_stays_gone_when_recorded_again(memory):
    turns = [turn("Staging shares the billing database")]
    memory.record(turns, project="shop")
    [hit] = memory.search("staging")

    assert memory.forget(hit.id) == Forgotten(turns=1, sessions=1)
    memory.record(turns, project="shop")

    assert memory.search("staging") == []


def test_a_forgotten_session_takes_no_more_turns(memory):
    memory.record([turn("one"), turn("two")])

    assert memory.forget("s1") == Forgotten(turns=2, sessions=1)
    memory.record([turn("three")])

    assert memory.sessions() == []


def test_another_process_stops_finding_what_was_forgotten(memory):
    note = memory.remember("The quokka service is retired")
    with Memory.open() as other:
        assert other.search("quokka")
        memory.forget(note.id)
        assert other.search("quokka") == []


@pytest.mark.parametrize("what", ["note", "turn", "session"])
def test_forgetting_leaves_no_byte_on_disk(memory, what):
    memory.record([turn(f"ordinary remark {n}", session="other") for n in range(200)])
    text = "Quokkazebra is the codename"
    if what == "note":
        memory.remember(text)
    else:
        memory.record([turn(text), turn("and something else")])
    hit = memory.search("quokkazebra")[0]
    assert b"quokkazebra" in bytes_on_disk()

    memory.forget(hit.session if what == "session" else hit.id)

    assert b"uokkazebra" not in bytes_on_disk().lower()


def test_an_unknown_id_is_an_error(memory):
    with pytest.raises(NotFoundError, match="Nothing was erased"):
        memory.forget("t-unknown")


SHOP = Place("quokkashop", "/code/quokkashop", "git.example/team/quokkashop")


@pytest.fixture
def desk(machines):  # noqa: F811
    return machines.new()


@pytest.fixture
def laptop(machines):  # noqa: F811
    return machines.new()


def said(machine, id, text, **fields):
    return Turn(id, "prompt", "user", text, machine.transport.context.clock(), copy_id=id, **fields)


def capture(machine, session, *turns, project=SHOP, title="About the quokka"):
    source = SessionSource("codex", session, title=title, time=turns[0].time)
    return machine.capture(session=source, turns=turns, project=project).added


def test_naming_nothing_or_two_things_erases_nothing(desk):
    note = desk.remember(text="Keep me")
    for target in ({}, {"id": note.id, "everything": True}):
        with pytest.raises(InputError, match="Name one thing"):
            desk.forget(**target)
    assert desk.texts() == ["Keep me"]


@pytest.mark.parametrize("what", ["turns", "session", "project", "everything"])
def test_no_word_is_left_among_rows_that_have_moved_between_pages(desk, what):
    dice = random.Random(1)

    def words(count):
        return ["".join(dice.choices(string.ascii_lowercase, k=12)) + "ing" for _ in range(count)]

    doomed = []
    for round in range(12):
        doomed.append(words(1500 if round == 5 else 60))
        capture(desk, "one", said(desk, f"d{round}", " ".join(doomed[-1])), title=doomed[0][0])
        desk.record(turns=[turn(" ".join(words(40)), session="kept") for _ in range(10)], project="blog")
    ids = [one.id for one in desk.show(id="one").turns]
    desk.mark_injected(
        client="codex", session="x", moment="start", brief=Brief(doomed[0][1], {ids[0]: "why"})
    )
    targets = {
        "session": [{"id": "one"}],
        "project": [{"project": SHOP}],
        "everything": [{"everything": True}],
    }

    for target in targets.get(what) or [{"id": id} for id in ids]:
        assert desk.forget(**target).scrubbed

    # The word index keeps a stem, and of that only what differs from the term before it.
    data = desk.bytes()
    pieces = {data[at : at + 7] for at in range(len(data))}
    assert [word for its in doomed for word in its if word[4:11].encode() in pieces] == []
    assert (b"quokkashop" in data) == (what in ("turns", "session"))


@in_a_file
def test_a_note_goes_from_its_versions_events_backups_and_logs(desk, backend):
    note = desk.remember(text="Quokka one", reasons=["quokka two"], subject="quokka")
    desk.edit(id=note.id, text="Quokka three " * 2000)
    desk.outcome(id=note.id, worked=True)
    desk.mark_injected(client="codex", session="x", moment="start", brief=Brief(note.text, {note.id: "why"}))
    shutil.copy(desk.store.file, desk.folder / "before-upgrade-0000.db")
    (desk.folder / "hooks.log.1").write_text("It says: Quokka one")
    export = desk.exported()

    preview = desk.forget(id=note.id, dry_run=True)

    exports = () if backend.name == "http" else (export,)  # a server does not learn where its client saved it
    assert desk.forget(id=note.id) == preview == Forgotten(notes=1, backups=1, exports=exports)
    assert b"uokka" not in desk.bytes()


def test_a_note_goes_with_the_last_of_its_evidence(desk):
    capture(desk, "one", *(said(desk, id, "words") for id in "abc"))
    first, second, _ = ({"kind": "turn", "reference": one.id} for one in desk.show(id="one").turns)
    desk.acting(agent="reviewer").remember(text="From the first", layer="agent", evidence=[first])
    desk.remember(text="From both", evidence=[first, second])
    desk.remember(text="Also from a file", evidence=[first, {"kind": "file", "reference": "a.py"}])

    assert desk.forget(id=first["reference"]) == Forgotten(notes=1, turns=1, derived=1)
    assert desk.acting(agent="reviewer").texts() == ["Also from a file", "From both"]
    assert desk.forget(id=second["reference"]).derived == 1
    assert desk.texts() == ["Also from a file"]


def test_a_title_does_not_return_with_the_next_capture(desk):
    turns = [said(desk, "a", "The quokka is secret"), said(desk, "b", "Now the cart")]
    capture(desk, "one", *turns, project=None)
    desk.forget(id=desk.show(id="one").turns[0].id)

    capture(desk, "one", said(desk, "c", "And on"), project=None)
    capture(desk, "resumed", *turns, said(desk, "d", "Once more"), project=None)

    assert [session.title for session in desk.sessions()] == ["Once more", "Now the cart"]
    assert b"uokka" not in desk.bytes()


@pytest.mark.parametrize("target", [{"project": SHOP.name}, {"everything": True}])
def test_old_transcripts_stay_out_and_new_work_is_captured(desk, target):
    read, unread, deeper = (said(desk, id, "The quokka is secret") for id in "abc")
    capture(desk, "live", read)
    assert desk.forget(**target) == Forgotten(turns=1, sessions=1, projects=1)

    assert capture(desk, "live", read) == 0
    assert capture(desk, "unread", unread, project=replace(SHOP, name="clone", folder="/clone")) == 0
    assert capture(desk, "deeper", deeper, project=Place("docs", "/code/quokkashop/docs")) == 0
    assert b"uokka" not in desk.bytes()

    copies = [replace(one, time=desk.transport.context.clock()) for one in (read, unread)]
    assert capture(desk, "resumed", *copies, said(desk, "d", "Resumed work"), project="other") == 1
    assert capture(desk, "live", said(desk, "e", "New work")) == 1
    assert [session.title for session in desk.sessions()] == ["New work", "Resumed work"]


def test_a_namesake_of_a_forgotten_project_is_still_captured(desk):
    old = said(desk, "b", "Another team's")
    capture(desk, "one", said(desk, "a", "Ours"))
    desk.forget(project=SHOP)

    assert capture(desk, "two", old, project=replace(SHOP, remote="git.example/rival/quokkashop")) == 1


def test_everything_is_the_callers_own_and_that_of_their_roles(desk):
    desk.acting(owner="other").remember(text="Theirs", project="shop")
    desk.acting(agent="reviewer").remember(text="The reviewer's", layer="agent")
    desk.remember(text="Mine", project="shop")

    assert desk.acting(agent="mistyped").forget(everything=True) == Forgotten()
    assert desk.acting(agent="reviewer").forget(everything=True, dry_run=True) == Forgotten(notes=1)
    assert desk.forget(everything=True) == Forgotten(notes=2)
    assert desk.texts(project="shop") == ["Theirs"]


@pytest.mark.parametrize("target", [{"id": "one"}, {"project": SHOP.name}, {"everything": True}])
def test_forgetting_travels_and_no_export_revives_it(desk, laptop, target):
    capture(desk, "one", said(desk, "a", "The numbat is secret"), title="Numbat")
    desk.wrap_up(session="one", done=["Hid the numbat"], learned=["Numbats hide"])
    laptop.takes(desk)
    cited = [{"kind": "turn", "reference": laptop.show(id="one").turns[0].id}]
    laptop.remember(text="The numbat again", evidence=cited)
    laptop.remember(text="Unrelated")
    desk.forget(**target)

    desk.takes(laptop)
    assert b"umbat" not in desk.bytes()
    assert laptop.takes(desk).erased.notes == 2

    assert b"umbat" not in laptop.bytes()
    assert desk.texts() == laptop.texts() == ["Unrelated"]
    assert desk.projects() == laptop.projects()


def test_a_forgotten_project_goes_on_the_other_machine_with_what_only_that_one_had(desk, laptop):
    desk.remember(text="Quokka", project=SHOP)
    capture(laptop, "one", said(desk, "a", "The quokka is secret"))
    laptop.remember(text="Quokka too", project=SHOP)
    desk.forget(project=SHOP)
    old = laptop.exported("old.jsonl")

    assert laptop.takes(desk).erased == Forgotten(notes=1, turns=1, sessions=1, projects=1)
    desk.import_export(path=old)

    assert b"uokka" not in laptop.bytes() + desk.bytes()


def test_a_project_that_takes_a_forgotten_name_survives_an_import(desk, laptop):
    desk.remember(text="Keep me", project="store")
    desk.remember(text="A mistake", project="shop")
    desk.forget(project="shop")
    desk.rename_project(project="store", name="shop")

    laptop.takes(desk)
    desk.takes(laptop)

    assert desk.texts() == laptop.texts() == ["Keep me"]


@pytest.mark.backends("sqlite")
def test_a_long_read_is_reported_and_scrubbing_can_be_finished(desk):
    note = desk.remember(text="Quokka")
    desk.transport.context.store = Store(desk.folder, patience=0.05)
    with closing(sqlite3.connect(desk.store.file)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM notes")
        assert not desk.forget(id=note.id).scrubbed

    assert desk.forget_remains().scrubbed
    assert b"uokka" not in desk.bytes()
    desk.store.close()
