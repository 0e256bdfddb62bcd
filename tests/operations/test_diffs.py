"""A diff is kept with its turn, to be read and for nothing else."""

from dataclasses import replace

from backstory.mcp.pages import PAGE, detail_page
from backstory.model.diffs import kept_diff
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from tests.turns import bytes_on_disk

DIFF = kept_diff({"a.yml": "@@\n+name: quokkazebra\n+password: swordfish"})
KEPT = DIFF.replace("swordfish", "[redacted]")
EDIT = Turn("2", "edit", "assistant", "a.yml", copy_id="e", files=("a.yml",), exit_code=0, diff=DIFF)
ASKED = Turn("1", "prompt", "user", "Name the service")


def capture(transport, *turns, session="one"):
    return transport.call("capture", Recorded, session=SessionSource("codex", session), turns=list(turns))


def test_a_diff_is_redacted_and_forgotten_with_its_turn(memory, transport):
    capture(transport, ASKED, EDIT)
    edit = memory.show("one").turns[1]
    assert edit.diff == KEPT
    assert b"quokkazebra" in bytes_on_disk() and b"swordfish" not in bytes_on_disk()

    memory.forget(edit.id)
    capture(transport, ASKED, EDIT)

    assert b"uokkazebra" not in bytes_on_disk()


def test_reading_again_adds_the_diff_to_its_own_session(memory, transport):
    capture(transport, ASKED, replace(EDIT, diff=""))
    capture(transport, replace(EDIT, diff="+other"), session="two")

    assert capture(transport, ASKED, EDIT).added == 0
    capture(transport, replace(EDIT, diff="+later"))

    assert [(turn.files, turn.diff) for turn in memory.show("one").turns] == [((), ""), (("a.yml",), KEPT)]


def test_a_diff_is_not_searched_and_reaches_an_agent_only_when_asked_for(memory, transport):
    long = kept_diff({f"{number}.yml": "+name: quokkazebra\n" * 400 for number in range(5)})
    capture(transport, ASKED, replace(EDIT, diff=long))
    while transport.call("embed", int):
        pass
    asked, edit = memory.show("one").turns

    assert [hit for hit in memory.search("quokkazebra") if hit.id == edit.id] == []
    for id in ("one", asked.id):
        assert "quokkazebra" not in detail_page(memory.show(id), 0)
    page = detail_page(memory.show(edit.id), 0)
    assert "+name: quokkazebra" in page and "There is more" in page
    assert len(page) < 1.2 * PAGE < len(long)
