import pytest

from backstory import Memory, NotFoundError
from backstory.model.results import Forgotten
from tests.turns import bytes_on_disk, turn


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
