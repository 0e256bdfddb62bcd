from backstory.model.diffs import kept_diff
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded

LINE = "+\t\treturn a long line that a pipe must get whole"


def test_show_prints_the_diff_of_a_session_or_the_chosen_turn_as_text(run, memory, transport):
    diff = kept_diff({"a.go": f"@@\n-\x1b[2Jold\n{LINE}"})
    turns = [Turn("1", "prompt", "user", "Mend it"), Turn("2", "edit", "assistant", "a.go", diff=diff)]
    transport.call("capture", Recorded, session=SessionSource("codex", "one"), turns=turns)
    asked, edit = memory.show("one").turns

    for id in ("one", edit.id):
        assert f"    -\\x1b[2Jold\n    {LINE.expandtabs(4)}\n" in run("show", id).out
    assert "@@" not in run("show", asked.id).out
