"""Setup in Hermes's YAML and OpenClaw's JSON5. test_setup.py has what all clients share."""

import random
import shutil

import json5
import pytest
import yaml

from backstory.clients.base import Machine
from backstory.clients.launcher import Launcher
from backstory.clients.registry import CLIENTS
from backstory.local.configs import files
from backstory.local.probes import Wired, read_wiring
from backstory.local.wiring_check import check
from tests.local.test_setup import LAUNCHER, problems, set_up, tree, undo, write

PLAIN = "# mine\nmodel: żółw  # why\nmemory:\n  # the limit\n  limit: 2200\nnote: |\n  provider: x\n"
YAML = {
    "plain": PLAIN,
    "crlf": PLAIN.replace("\n", "\r\n"),
    "bom": "\ufeff" + PLAIN,
    "deep indent": "model: m\nmemory:  # ours\n      limit: 1\n",
    "no section": "---\nmodel: m\n# the end\n",
    "no last newline": "model: m",
    "bare heading": "memory:\nmodel: m\n",
    "last bare heading": "model: m\nmemory:",
    "braces": "model: m\nmemory: { limit: 1 }\n",
    "empty braces": "model: m\nmemory: {}\n",
    "json": '{"model": "m"}\n',
    "merged": "model: &a {limit: 1}\nmemory:\n  <<: *a\n",
    "only a comment": "# nothing yet",
    "empty": "",
}
UNSET = ["  provider: ''\n", '  provider: ""  # or honcho\n', "  provider:\n", "  provider: null\n"]
JSON5 = """\
// mine
{
  agents: { defaults: { workspace: '~/it\\'s "here"', $limit: 0x10, share: .5, most: +Infinity } },
  'plugins': {
    entries: { other: { enabled: true }, },  /* } */
  },
}
"""


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path, platform="linux")


def is_within(text, path):
    remaining = iter(path.read_bytes())
    return all(byte in remaining for byte in text.encode())


@pytest.mark.parametrize("text", YAML.values(), ids=YAML)
def test_hermes_config_gains_one_setting_and_comes_back_whole(machine, text):
    path = write(machine, ".hermes/config.yaml", text)
    before, settings = tree(machine), yaml.safe_load(text) or {}

    set_up(machine)

    assert is_within(text, path)
    memory = (settings.get("memory") or {}) | {"provider": "backstory"}
    assert yaml.safe_load(path.read_bytes()) == settings | {"memory": memory}
    assert set_up(machine).changes == []
    undo(machine)
    assert tree(machine) == before


@pytest.mark.parametrize("spelling", ["plain", "crlf", "bom", "deep indent", "no section", "bare heading"])
def test_undo_keeps_what_the_person_changed_since(machine, spelling):
    path = write(machine, ".hermes/config.yaml", YAML[spelling])
    set_up(machine)
    path.write_bytes(path.read_bytes().replace(b"model", b"theme"))

    undo(machine)

    assert path.read_bytes() == YAML[spelling].replace("model", "theme").encode()


def test_any_layout_is_unwired_without_its_receipt(machine):
    rng = random.Random(1)
    for _ in range(8):
        memory = dict(rng.sample([("provider", ""), ("limit", 1), ("list", [1, {"provider": "x"}])], 2))
        settings = dict(rng.sample([("memory", memory), ("a", "two\nlines"), ("b", {"memory": 1})], 3))
        style = {"default_flow_style": rng.choice([True, False, None]), "indent": rng.choice([2, 4])}
        path = write(machine, ".hermes/config.yaml", yaml.safe_dump(settings, sort_keys=False, **style))
        set_up(machine)
        assert yaml.safe_load(path.read_bytes())["memory"]["provider"] == "backstory"
        shutil.rmtree(files.backup_folder())

        undo(machine)

        left = yaml.safe_load(path.read_bytes())
        assert not left["memory"].pop("provider", "")
        memory.pop("provider", None)
        assert left == settings


@pytest.mark.parametrize("line", UNSET)
def test_a_provider_that_is_left_blank_is_filled_in(machine, line):
    path = write(machine, ".hermes/config.yaml", f"memory:\n{line}  limit: 1\n")

    set_up(machine)

    assert yaml.safe_load(path.read_bytes()) == {"memory": {"provider": "backstory", "limit": 1}}
    assert ("# or honcho" in path.read_text(encoding="utf-8")) == ("# or honcho" in line)
    undo(machine)
    assert path.read_text(encoding="utf-8") == f"memory:\n{line}  limit: 1\n"


def test_another_memory_provider_stays_and_the_person_is_told_how_to_switch(machine):
    path = write(machine, ".hermes/config.yaml", "memory:\n  provider: honcho\n")

    set_up(machine)

    assert path.read_bytes() == b"memory:\n  provider: honcho\n"
    [finding] = [finding for finding in check(machine) if finding.subject == "approval"]
    assert (finding.ok, '"honcho"' in finding.message, str(path) in finding.cure) == (False, True, True)
    path.write_bytes(b"memory:\n  provider: backstory\n")
    assert problems(machine) == {("hermes", "program")}


def test_a_provider_chosen_after_setup_outlasts_setup_and_undo(machine):
    path = write(machine, ".hermes/config.yaml", "model: m\n")
    set_up(machine)
    path.write_bytes(chosen := path.read_bytes().replace(b"backstory", b"mem0"))

    set_up(machine)
    undo(machine)

    assert path.read_bytes() == chosen


def test_each_hermes_profile_is_wired_and_doctor_reads_the_launch_back(tmp_path):
    machine = Machine(tmp_path, {"HERMES_HOME": str(tmp_path / "moved")})
    configs = [write(machine, f"moved/{name}config.yaml", "") for name in ("", "profiles/coder/")]
    program, store = "/opt/it's 🐢\\1/backstory", '/the "data"'

    set_up(machine, Launcher((program,), store))

    assert all((config.parent / "plugins/backstory/__init__.py").exists() for config in configs)
    assert read_wiring(machine, CLIENTS["hermes"]) == Wired(program, program, store)
    configs[1].write_bytes(b"")
    assert ("hermes", "hooks") in problems(machine)


@pytest.mark.parametrize(
    "text", [JSON5, JSON5.replace("\n", "\r\n"), "\ufeff" + JSON5], ids=["lf", "crlf", "bom"]
)
def test_openclaw_config_keeps_its_bytes_and_comes_back_whole(machine, text):
    path = write(machine, ".openclaw/openclaw.json", text)

    set_up(machine)

    assert is_within(text, path)
    expected = json5.loads(JSON5)
    expected["plugins"]["entries"]["backstory"] = {"hooks": {"allowConversationAccess": True}}
    server = {"command": LAUNCHER.program[0], "args": ["mcp", "--home", "/data"], "env": LAUNCHER.env}
    assert json5.loads(path.read_text(encoding="utf-8-sig")) == expected | {
        "mcp": {"servers": {"backstory": server}}
    }
    path.write_bytes(path.read_bytes().replace(b"mine", b"ours"))
    undo(machine)
    assert path.read_bytes() == text.replace("mine", "ours").encode()
    assert list(path.parent.iterdir()) == [path]


def test_access_that_the_person_took_from_the_openclaw_plugin_is_not_given_back(machine):
    path = write(machine, ".openclaw/openclaw.json", "{}")
    set_up(machine)
    path.write_bytes(path.read_bytes().replace(b"true", b"false"))

    assert set_up(machine).changes == []
    assert ("openclaw", "enabled") in problems(machine)


@pytest.mark.parametrize(
    ("env", "config"),
    [
        ({"OPENCLAW_STATE_DIR": "~/state"}, "state/openclaw.json"),
        ({"OPENCLAW_HOME": "~/other", "OPENCLAW_PROFILE": "work"}, "other/.openclaw-work/openclaw.json"),
        ({"OPENCLAW_CONFIG_PATH": "~/.openclaw/mine.json5"}, ".openclaw/mine.json5"),
    ],
)
def test_variables_that_move_openclaw_are_honoured(tmp_path, env, config):
    machine = Machine(tmp_path, env)
    path = write(machine, config, "{}")

    set_up(machine)

    assert "mcp" in json5.loads(path.read_text(encoding="utf-8"))
    assert (path.parent / "extensions/backstory/index.mjs").exists()
