import random
import tomllib

import pytest

from backstory.local.configs import toml

KEYS = ("mcp_servers", "backstory")
SERVER = {"command": 'C:\\the "owner\'s"\\backstory.exe', "args": ["mcp"], "env": {"HF_HOME": "/żółw"}}
TOPS = ["", "model='x' # why\n", "# a comment\n\n", 'text = """\n[mcp_servers.backstory]\n"""\n']
TABLES = [
    "[mcp_servers.other]\ncommand   =  'x'\n# args = []\n",
    "\n# about features\n[features]\nlist = [\n  1, # one\n]\n\n\n",
    '[projects."/a b"]\n\ttrust_level = "trusted"\n',
    "[[profiles]]\nname = 'a'\n",
    "[mcp_servers]\n",
]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_table_is_appended_and_comes_out_to_the_byte_after_others_wrote_below_it(newline):
    rng = random.Random(1)
    for _ in range(200):
        text = rng.choice(TOPS) + "".join(rng.sample(TABLES, rng.randrange(len(TABLES))))
        text = (text if rng.random() < 0.7 else text.rstrip("\n")).replace("\n", newline)
        later = rng.choice(["", "\n# mine\n[tui]\nx = 1\n"]).replace(
            "\n", newline if newline in text else "\n"
        )

        added = toml.put(text, KEYS, SERVER)

        assert added.startswith(text)
        assert tomllib.loads(added)["mcp_servers"]["backstory"] == SERVER
        assert toml.remove(added + later, KEYS) == text + later


@pytest.mark.parametrize(
    "text", ['mcp_servers = { a = { command = "x" } } # why\n', 'mcp_servers.a.command = "x" # why\n']
)
def test_servers_written_inline_or_with_dots_keep_their_form(text):
    added = toml.put(text, KEYS, SERVER)

    assert tomllib.loads(added)["mcp_servers"] == {"a": {"command": "x"}, "backstory": SERVER}
    assert toml.remove(added, KEYS) == text


def test_an_update_keeps_the_comments_in_and_around_our_table():
    text = '# ours\n[mcp_servers.backstory]\ncommand = "old" # why\nargs = [ "mcp" ]\n'

    assert toml.put(text, KEYS, {"command": "new", "args": ["mcp"]}) == text.replace("old", "new")


def test_removing_an_edited_table_keeps_the_comments_of_its_neighbours():
    before, after = "[tui]\nx = 1\n# y = 2\n", "\n# mine\n[features]\nz = 3\n"
    edited = toml.put(before, KEYS, SERVER) + "timeout=5 # slow\n[mcp_servers.backstory.tools.a]\nb = 1\n"

    assert toml.remove(edited + after, KEYS) == before + after
