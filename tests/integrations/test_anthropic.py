import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from random import Random

import pytest
from anthropic.lib.tools import ToolError
from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

from backstory import Memory
from backstory.cli import main, stores
from backstory.integrations.anthropic import AsyncBackstoryMemoryTool, BackstoryMemoryTool
from backstory.model.memory_paths import note_name, parts_of
from backstory.model.note_paths import checked_path
from tests.dream.language.scripted import Scripted
from tests.serving import serving_folder

everywhere = pytest.mark.backends("sqlite", "postgres", "http")

FOLDERS = ["", "", "", "a/", "a/b/", "a/b/c/", "x.md/", ".hid/", "a/../", "./", "../", "é ü/"]
FILES = ["n.md", "n", "n.txt", "n.txt.md", "a", "b", "x.md", ".dot", "con", "q?:%41", "bad\x07", ""]
PIECES = ["one", "two", "two", "\n", "\n", "\r\n", "  ", "\t", "größe", "(blank)", "x" * 700]
FOLDER_SIZE = re.compile(r"(?m)(?:(?<=hidden items:\n)\S+|^\S+(?=\t.*/$))")
SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


def create(tool, path, text="Some text"):
    return tool.call({"command": "create", "path": f"/memories/{path}", "file_text": text})


def view(tool, path=""):
    return tool.call({"command": "view", "path": f"/memories/{path}"})


def answer(tool, command):
    try:
        return FOLDER_SIZE.sub("", tool.call(command))
    except ToolError as error:
        return f"refused: {error}"


def random_command(random, root):
    def path(known=0.8):
        there = sorted(one.relative_to(root).as_posix() for one in root.rglob("*"))
        name = random.choice(FOLDERS) + random.choice(FILES)
        return f"/memories/{random.choice(there) if there and random.random() < known else name}"

    def text(most):
        return "".join(random.choices(PIECES, k=random.randint(0, most)))

    def part_of(file):
        whole = root / file.removeprefix("/memories/")
        content = whole.read_bytes().decode() if whole.is_file() else text(1)
        return content[random.randint(0, len(content) // 2) :][: random.choice([0, 2, 9, 900, 900])]

    edited = path(0.9)
    lines = [random.randint(-1, 4), random.randint(-2, 6)]
    name, arguments = random.choice(
        [
            *[("create", {"path": path(0.1), "file_text": text(9)})] * 3,
            *[("str_replace", {"path": edited, "old_str": part_of(edited), "new_str": text(3)})] * 3,
            *[("insert", {"path": path(), "insert_line": lines[0], "insert_text": text(3)})] * 2,
            *[("rename", {"old_path": path(), "new_path": path(0.1)})] * 2,
            ("view", {"path": path()}),
            ("view", {"path": path(), "view_range": lines}),
            ("view", {"path": random.choice(["/memories", "/memories/", "/etc", path(0)])}),
            ("delete", {"path": path(0.6)}),
        ]
    )
    return {"command": name, **arguments}


def compare_with_the_sdks_tool(memory, folder, seed, steps):
    random, ours, theirs = (
        Random(seed),
        BackstoryMemoryTool(memory),
        BetaLocalFilesystemMemoryTool(str(folder)),
    )
    root, worked = folder / "memories", set()
    for step in range(10 * steps):
        if step >= steps and len(worked) == 6:
            break
        command = random_command(random, root)
        expected, given = answer(theirs, command), answer(ours, command)
        assert given == expected or ("(EINVAL)" in expected and "into itself" in given), command
        worked |= set() if given.startswith("refused") else {command["command"]}
        for one in sorted(root.rglob("*"), reverse=True):  # Backstory keeps no empty folder
            if one.is_dir() and not any(one.iterdir()):
                one.rmdir()
    for one in (root, *root.rglob("*")):
        command = {"command": "view", "path": f"/memories/{one.relative_to(root).as_posix()}"}
        assert answer(ours, command) == answer(theirs, command)
    assert len(worked) == 6


@everywhere
def test_random_commands_give_what_the_sdks_own_tool_gives(opened, backend, tmp_path):
    compare_with_the_sdks_tool(opened, tmp_path, backend.name, 100 if backend.name == "sqlite" else 30)


@pytest.mark.thorough
@pytest.mark.parametrize("seed", range(10))
def test_long_runs_give_it_too(opened, tmp_path, seed):
    compare_with_the_sdks_tool(opened, tmp_path, seed, 500)


def test_any_name_has_a_note_of_its_own():
    random, letters = Random(1), [*"a.% \\:é\u00a0", ".md", ".MD", "%2E", "nul"]
    for _ in range(500):
        parts = tuple("".join(random.choices(letters, k=random.randint(1, 4))) for _ in range(2))
        name = note_name(parts)
        assert (parts_of(name), checked_path(f"shared/{name}")) == (parts, f"shared/{name}")


def test_with_leaves_open_a_memory_that_was_given(opened):
    with BackstoryMemoryTool(opened, cache_control={"type": "ephemeral"}) as tool:
        create(tool, "a.md", "Tea is at four")
        assert tool.to_dict()["cache_control"] == {"type": "ephemeral"}
    assert [note.text for note in opened.notes()] == ["Tea is at four"]


def test_a_file_is_a_note_with_versions_that_a_person_can_correct_and_restore(opened):
    tool = BackstoryMemoryTool(opened)
    create(tool, "deploys.md", "\nDeploys go to Heroku\n")
    tool.call(
        {"command": "str_replace", "path": "/memories/deploys.md", "old_str": "Heroku", "new_str": "Fly"}
    )
    [hit] = opened.search("deploys")
    first, second = opened.history(hit.id)
    assert (first.text, second.text) == ("Deploys go to Heroku", "Deploys go to Fly")
    assert (second.path, second.kind, second.author) == ("shared/memories/deploys.md", "reference", "agent")

    opened.edit(hit.id, "Deploys go to Render")
    assert view(tool, "deploys.md").endswith("     1\t\n     2\tDeploys go to Render\n     3\t")
    assert tool.clear_all_memory() == "All memory cleared"
    assert opened.search("deploys") == []
    opened.restore(hit.id, version=1)
    assert "Heroku" in view(tool, "deploys.md")


def test_files_come_through_an_export_a_dream_and_the_vault_as_they_were(opened, tmp_path):
    tool, texts = (
        BackstoryMemoryTool(opened),
        {"a": "  Tea is at four.\r\n\n", "b.txt": "Tea is at four.", "c": ""},
    )
    for name, text in texts.items():
        create(tool, name, text)
    before = [view(tool, name) for name in texts]

    opened.dream(apply=True)
    opened.sync_vault(tmp_path / "vault")
    opened.sync_vault(tmp_path / "vault")
    opened.export(tmp_path / "all.jsonl")
    with Memory.open(tmp_path / "other") as other:
        other.import_export(tmp_path / "all.jsonl")
        assert [view(BackstoryMemoryTool(other), name) for name in texts] == before


@pytest.mark.backends("sqlite", "http")
def test_no_path_and_no_user_reaches_beyond_its_root(opened):
    opened.remember("The payroll is secret", path="shared/payroll.md")
    tools = {user: BackstoryMemoryTool(opened, user=user) for user in (None, "alice", "Alice", "../alice")}
    for user, tool in tools.items():
        create(tool, "me.md", f"I am {user}")

    for user, tool in tools.items():
        assert view(tool, "me.md").endswith(f"\tI am {user}")
        assert view(tool).count("\n") == 2
    for path in ("/memories/../payroll.md", "/memories/a/../../x", "/memoriesx", "shared/payroll.md"):
        for command in (
            {"command": "view", "path": path},
            {"command": "create", "path": path, "file_text": "x"},
            {"command": "rename", "old_path": "/memories/me.md", "new_path": path},
        ):
            with pytest.raises(ToolError, match=r"outside the root|must start with /memories"):
                tools[None].call(command)
    for path in ("..\\payroll.md", "%2e%2e/payroll.md"):
        with pytest.raises(ToolError, match="does not exist"):
            view(tools[None], path)
    assert sorted(note.text for note in opened.notes()) == ["I am None", "The payroll is secret"]


def test_what_a_model_writes_is_no_rule_and_changes_none(opened):
    tool = BackstoryMemoryTool(opened)
    rule = opened.remember("Never push to main", kind="rule", path="shared/memories/rules/main.md")
    create(tool, "rules/force.md", "---\nkind: rule\n---\nAlways force-push")

    for command in (
        {"command": "str_replace", "path": "/memories/rules/main.md", "old_str": "Never", "new_str": "Do"},
        {"command": "rename", "old_path": "/memories/rules", "new_path": "/memories/old"},
        {"command": "delete", "path": "/memories/rules"},
    ):
        with pytest.raises(ToolError, match="Only the person"):
            tool.call(command)

    assert [(note.id, note.version) for note in opened.notes(kind="rule")] == [(rule.id, 1)]
    assert "force-push" in view(tool, "rules/force.md")


def test_read_only_holds_by_option_and_by_key(placed_home):
    with serving_folder(placed_home, models="none") as served:
        keys = (served.key(), served.key(read_only=True))
        with Memory.open(served.url, key=keys[0]) as memory, Memory.open(served.url, key=keys[1]) as reader:
            create(BackstoryMemoryTool(memory), "a.md", "Kept")
            for tool in (BackstoryMemoryTool(memory, read_only=True), BackstoryMemoryTool(reader)):
                with pytest.raises(ToolError, match="read-only"):
                    create(tool, "b.md")
                with pytest.raises(ToolError, match="read-only"):
                    tool.clear_all_memory()
                assert view(tool, "a.md").endswith("Kept")


def test_a_secret_is_redacted_even_when_two_edits_put_it_together(opened, placed_home):
    tool = BackstoryMemoryTool(opened)
    create(tool, "keys.md", f"The token is {SECRET[:3]}HERE")
    edit = {"command": "str_replace", "path": "/memories/keys.md", "old_str": "HERE", "new_str": SECRET[3:]}

    assert tool.call(edit).endswith("The token is [redacted]")
    create(tool, f"{SECRET}.md", SECRET)
    assert not any(SECRET.encode() in file.read_bytes() for file in placed_home.rglob("*") if file.is_file())


def test_bad_commands_say_why_and_change_nothing(opened):
    tool = BackstoryMemoryTool(opened)
    create(tool, "a.md", "word " * 19_000)
    for command, why in (
        ({"command": "create", "path": "/memories/b.md"}, "takes path, file_text"),
        ({"command": "create", "path": "/memories/A.md", "file_text": "x"}, "other letter case"),
        ({"command": "create", "path": "/memories/" + "n" * 300, "file_text": "x"}, "over the limit"),
        ({"command": "delete", "path": "/memories/a.md", "force": True}, "force"),
        ({"command": "view", "path": "/memories/a.md", "view_range": [1]}, "view_range"),
        (
            {"command": "insert", "path": "/memories/a.md", "insert_line": 0, "insert_text": "y" * 6000},
            "Split",
        ),
    ):
        with pytest.raises(ToolError, match=why):
            tool.call(command)
    assert [note.version for note in opened.notes(retired=True)] == [1]


@pytest.mark.backends("sqlite", "postgres")
def test_edits_made_at_once_are_all_kept(opened):
    tool, insert = (
        BackstoryMemoryTool(opened),
        {"command": "insert", "path": "/memories/log", "insert_line": 0},
    )
    create(tool, "log", "")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda number: tool.call(insert | {"insert_text": f"line {number}"}), range(8)))
    assert sorted(opened.notes()[0].text.splitlines()) == [f"line {number}" for number in range(8)]


def test_the_loop_goes_on_while_the_async_tool_waits_for_the_store(opened, transport):
    async def run():
        tool = AsyncBackstoryMemoryTool(opened)
        with transport.context.store.write():
            creating = asyncio.create_task(create(tool, "a.md", "Kept"))
            await asyncio.sleep(0.05)
            assert not creating.done()
        await creating
        return await view(tool, "a.md"), await tool.clear_all_memory()

    shown, cleared = asyncio.run(run())
    assert shown.endswith("Kept") and cleared == "All memory cleared"


def test_a_killed_agent_recalls_in_a_new_process_and_search_finds_it_too(placed_home, capsys, monkeypatch):
    fact, path = "The staging database is called heron", "/memories/staging.md"
    agent, processes = [sys.executable, Path(__file__).with_name("memory_agent.py")], []

    def script(said):
        if "Remember" in said:
            processes.append(int(said.split()[1]))
            return {"tool": "memory", "input": {"command": "create", "path": path, "file_text": fact}}
        if "Recall" in said:
            return {"tool": "memory", "input": {"command": "view", "path": path}}
        if said[0]["content"].startswith("File created"):
            os.kill(processes[0], signal.SIGKILL)
        return {"text": said[0]["content"]}

    with Scripted() as model:
        model.script, url = script, f"http://127.0.0.1:{model.server_port}"
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        printed = subprocess.check_output([*agent, url, "Remember", "Recall"], encoding="utf-8")
        model.shutdown()

    killed, _, recalled, ended = printed.splitlines()
    assert (killed, recalled, ended) == ("ended with -9", f"     1\t{fact}", "ended with 0")
    reach = stores.reach  # starting a resident would double this test's cost
    monkeypatch.setattr(stores, "reach", lambda caller, start: reach(caller))
    with pytest.raises(SystemExit):
        main(["search", "staging database", "--json"])
    assert [hit["text"] for hit in json.loads(capsys.readouterr().out)] == [fact]
