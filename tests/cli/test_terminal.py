import json
import re
import subprocess
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.cli.terminal import harmless
from tests.cli.programs import PROGRAM, in_a_pipe, on_a_terminal
from tests.turns import apart, turn

HOSTILE = "zebra \x1b]0;title\x07 \x9b2J \u202eevil [bold red]x[/nope] :smile: 東京"
COLOUR = re.compile(r"\x1b\[[\d;]*m")


@settings(max_examples=300, derandomize=True, database=None)
@given(st.text(st.characters(categories=["Cc", "Cf", "Zl", "Ll"])))
def test_no_character_that_controls_or_reorders_is_printed(text):
    for character in set(harmless(text)) - {"\n", "\t"}:
        assert unicodedata.category(character) != "Cc"
        assert unicodedata.bidirectional(character) not in (
            "LRE",
            "RLE",
            "LRO",
            "RLO",
            "PDF",
            "LRI",
            "RLI",
            "FSI",
            "PDI",
        )


@pytest.mark.usefixtures("no_resident")
def test_stored_text_is_shown_as_text(memory, run):
    memory.record([turn(HOSTILE, speaker=HOSTILE, session=HOSTILE)], project=HOSTILE)
    note = memory.remember(HOSTILE, project=HOSTILE)
    [session] = memory.sessions()
    [said] = memory.show(session.key).turns

    shows = [["show", id] for id in (note.id, session.key, said.id)]
    others = [
        ["search", "zebra"],
        ["notes"],
        ["sessions"],
        ["brief", "--project", HOSTILE],
        ["forget", note.id],
    ]
    for words in [*shows, *others, ["notes", "--project", "unknown"]]:
        ran = run(*words)
        assert "[bold red]x[/nope] :smile: 東京" in ran.out + ran.err, words
        assert not re.search("[\x1b\x07\x9b\u202e]", ran.out + ran.err), words


def test_json_is_exact_and_still_harmless(memory, run):
    memory.remember(HOSTILE)
    ran = run("notes", "--json")
    assert ran.json[0]["text"] == HOSTILE
    assert not re.search("[\x1b\x07\x9b\u202e]", ran.out)


def test_colour_is_for_terminals_that_want_it(memory):
    memory.remember(HOSTILE)
    _, coloured = on_a_terminal("notes")
    _, plain = on_a_terminal("notes", NO_COLOR="1")

    assert COLOUR.search(coloured)
    assert "\x1b" not in plain + COLOUR.sub("", coloured) + in_a_pipe("notes", FORCE_COLOR="1").stdout


@pytest.mark.parametrize("columns", [50, 80, 120])
def test_sessions_fit_the_terminal_with_whole_ids(memory, columns):
    memory.record(apart("a long title " * 20, "short"), project="a-project-with-a-rather-long-name")
    _, screen = on_a_terminal("sessions", columns=columns, NO_COLOR="1")

    assert max(map(len, screen.splitlines())) <= columns
    assert all(session.key in screen for session in memory.sessions())


def test_a_pipe_gets_whole_lines(memory, run):
    note = memory.remember(text := "word " * 100 + "end")
    assert text in run("show", note.id).out


def test_streams_are_utf8_whatever_the_locale():
    ran = in_a_pipe(
        "remember", "-", "--json", stdin="\ufeff東京 café\r\nnext\r\n", PYTHONIOENCODING="cp1252", LC_ALL="C"
    )
    assert json.loads(ran.stdout)["text"] == "東京 café\nnext"


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_quiet(memory, flags):
    memory.remember("Deploys go to Fly.io")
    with subprocess.Popen(
        [*PROGRAM, "notes", *flags], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.close()
        assert process.stderr.read() == b""
