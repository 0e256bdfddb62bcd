import pytest

from backstory import vault
from backstory.dream import steps
from backstory.dream.step import Step
from backstory.model.changes import Change, Link
from backstory.store import sqlite
from tests.dream.dreaming import dream, dreamed
from tests.dream.engine import PAGE, PAGES, add, edit, proposing
from tests.machines import machines  # noqa: F401
from tests.turns import turn

pytestmark = pytest.mark.backends("sqlite")
both = pytest.mark.backends("sqlite", "postgres")
SECRET, TRUE = "Quokkazebra is the codename", "The cart ships in May"


@pytest.fixture
def desk(machines):  # noqa: F811
    desk = machines.new()
    desk.record(turns=[turn(SECRET, session="a"), turn("Lunch is at noon", session="a")])
    desk.record(turns=[turn(TRUE, session="b")])
    return desk


def forget_secret(machine):
    return machine.forget(id=machine.search(query="quokkazebra", kind="turn")[0].id)


@both
@pytest.mark.parametrize("then", ["waiting", "apply_dream", "discard_dream"])
def test_one_forgotten_turn_leaves_a_page_and_the_rest_is_dreamed_again(desk, then):
    dreamed(desk.transport, PAGES, apply=False)
    if then != "waiting":
        getattr(desk, then)()

    forget_secret(desk)

    assert b"uokkazebra" not in desk.bytes()
    dream(desk.transport, PAGES)
    assert desk.texts() == ([] if then == "discard_dream" else [f"Lunch is at noon\n{TRUE}"])
    assert b"uokkazebra" not in desk.bytes()


def test_what_quotes_the_page_goes_too_even_if_it_was_undone(desk):
    dream(desk.transport, PAGES, proposing(add(f"In short: {SECRET}", links=(Link("from", PAGE),))))
    desk.undo_dream(changes=[2])

    assert forget_secret(desk).notes == 2
    assert b"uokkazebra" not in desk.bytes()


@both
def test_a_persons_own_lines_stay(desk):
    dream(desk.transport, PAGES)
    desk.edit(id=PAGE, text=f"Ask Kim before launch\n{SECRET}, or was\n{TRUE}")

    forget_secret(desk)

    assert desk.texts() == ["Ask Kim before launch"]
    assert [hit.id for hit in desk.search(query="Kim launch", kind="theme")] == [PAGE]
    assert b"uokkazebra" not in desk.bytes()


@pytest.mark.parametrize("into", ["a new note", "the other"])
def test_forgetting_one_of_two_merged_notes_leaves_the_other_as_it_was(machines, into):  # noqa: F811
    desk = machines.new()
    kept, secret = (desk.remember(text=text, author="agent") for text in (TRUE, SECRET))
    text = f"{TRUE}. {SECRET}"
    merged = add(text, supersedes=kept.id) if into == "a new note" else edit(kept, text)
    dream(desk.transport, proposing(merged, Change("supersede", secret.id, "The same.", by=merged.note)))

    desk.forget(id=secret.id)

    assert [(note.id, note.text) for note in desk.notes()] == [(kept.id, TRUE)]
    assert b"uokkazebra" not in desk.bytes()


def test_a_forgotten_note_of_a_dream_is_not_dreamed_again(desk):
    dream(desk.transport, PAGES)
    desk.forget(id=PAGE)

    assert dream(desk.transport, PAGES, again=True) == []


def test_what_is_forgotten_during_a_dream_is_not_in_its_changes(desk, monkeypatch):
    monkeypatch.setattr(sqlite, "_SCRUB_MILLISECONDS", 10)
    erased = []

    def forget_once(snapshot):
        erased[:] = erased or [forget_secret(desk)]
        return []

    monkeypatch.setattr(steps, "in_order", lambda _: [PAGES, Step("forgetting", forget_once)])

    [change] = [one.change for one in desk.dream().changes]

    assert change.text == f"Lunch is at noon\n{TRUE}"
    assert not erased[0].scrubbed
    assert b"uokkazebra" not in desk.bytes()


@pytest.mark.parametrize("dreamer", ["the one that forgot", "the other"])
def test_no_import_brings_the_words_back_or_leaves_them(desk, machines, dreamer):  # noqa: F811
    laptop = machines.new()
    dream(desk.transport, *([PAGES] if dreamer == "the one that forgot" else []))
    laptop.takes(desk)
    dream(laptop.transport, PAGES)
    forget_secret(desk)

    desk.takes(laptop)
    laptop.takes(desk)

    assert b"uokkazebra" not in desk.bytes() + laptop.bytes()
    dream(desk.transport, PAGES, again=True)
    laptop.takes(desk)
    assert laptop.texts() == [f"Lunch is at noon\n{TRUE}"]


@pytest.mark.parametrize("edited", [False, True])
def test_the_vault_loses_the_words(memory, transport, tmp_path, edited):
    memory.record([turn(SECRET, session="a"), turn(TRUE, session="b")])
    dream(transport, PAGES)
    if edited:
        memory.edit(PAGE, text=f"Ask Kim\n{SECRET}")
    memory.sync_vault(tmp_path)

    memory.forget("a")

    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert b"uokkazebra" not in b"".join(bytes(path) + path.read_bytes() for path in files).lower()
    dream(transport, PAGES)
    assert vault.sync(transport, tmp_path).errors == []
    assert len(list(tmp_path.glob("themes/*.md"))) == 1
