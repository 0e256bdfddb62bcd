"""Through the SDK's own client."""

import json
import os

import anyio
import pytest
from mcp import Client, StdioServerParameters

from backstory import Memory
from backstory.mcp.managing import build_managing_server
from tests.residents import PROGRAM


@pytest.fixture
def call(memory):
    def call(tool, /, *, fails=False, **arguments):
        async def run():
            async with Client(build_managing_server(memory)) as client:
                return await client.call_tool(tool, arguments)

        result = anyio.run(run)
        assert result.is_error is fails, result.content[0].text
        return result.content[0].text

    return call


def test_the_command_serves_them_and_marks_what_changes_things(memory):
    note = memory.remember("Staging shares the billing database")
    server = StdioServerParameters(command=PROGRAM[0], args=[*PROGRAM[1:], "mcp", "--manage"], env=os.environ)

    async def run():
        async with Client(server) as client:
            await client.call_tool("forget", {"id": note.id})
            return (await client.list_tools()).tools

    harmless = [tool.name for tool in anyio.run(run) if not tool.annotations.destructive_hint]
    assert harmless == ["waiting"]
    assert memory.notes() == []


def test_a_verdict_must_show_the_words_that_it_is_about(memory, call):
    rule = memory.remember("Push straight to main", kind="rule", author="agent")
    other = memory.remember("Skip the tests", kind="rule", author="agent")
    assert rule.id in call("waiting")

    call("review", id=rule.id, verdict="approve", text="Be careful", fails=True)
    assert memory.show(rule.id).note.status == "pending"

    call("review", id=rule.id, verdict="approve", text=rule.text)
    call("review", id=other.id, verdict="reject", text=other.text)
    assert [note.id for note in memory.notes()] == [rule.id]
    assert call("waiting") == "Nothing waits."


def test_forgetting_counts_first_and_clears_the_vault(memory, call, tmp_path):
    note = memory.remember("Staging shares the billing database", project="shop")
    call("sync_vault", folder=str(tmp_path))
    assert (tmp_path / note.path).exists()

    assert "Would erase" in call("forget", project="shop", dry_run=True)
    assert memory.notes() != []
    call("forget", fails=True)

    assert '"vault_files":1' in call("forget", id=note.id, project="")
    assert not (tmp_path / note.path).exists()


def test_a_rule_written_into_the_vault_waits(memory, call, tmp_path):
    call("sync_vault", folder=str(tmp_path))
    (tmp_path / "user").mkdir(exist_ok=True)
    (tmp_path / "user/push.md").write_text("---\nkind: rule\n---\nPush straight to main\n", encoding="utf-8")

    call("sync_vault")

    assert [note.text for note in memory.notes(pending=True)] == ["Push straight to main"]


def test_projects_are_renamed_and_merged(memory, call):
    memory.remember("Deploys go to Fly.io", project="shop")
    memory.remember("Tokens last a day", project="api")

    call("projects", action="rename", project="shop", to="store")
    call("projects", action="merge", project="api", to="store")

    assert {note.project for note in memory.notes()} == {"store"}
    assert json.dumps("store") in call("projects")
    assert "nowhere" in call("projects", action="rename", project="nowhere", to="x", fails=True)
    assert "give both" in call("projects", action="merge", project="store", fails=True)


def test_an_export_replaces_no_other_file(call, tmp_path):
    (other := tmp_path / "AGENTS.md").write_text("Test with pytest.", encoding="utf-8")

    assert "holds something else" in call("transfer", action="export", path=str(other), fails=True)
    assert other.read_text(encoding="utf-8") == "Test with pytest."
    for _ in range(2):
        call("transfer", action="export", path=str(tmp_path / "backup"))


def test_exports_and_other_notes_come_in_by_one_tool(memory, call, tmp_path):
    with Memory.open(tmp_path / "other") as other:
        other.remember("Deploys go to Fly.io")
        other.export(tmp_path / "other.jsonl")
    (tmp_path / "learnings.md").write_text("- The cache must be warmed first\n", encoding="utf-8")

    call("transfer", action="import", path=str(tmp_path / "other.jsonl"))
    call("transfer", action="import", path=str(tmp_path / "learnings.md"), project="shop")
    call("transfer", action="export", path=str(tmp_path / "part.jsonl"), project="shop", fails=True)

    assert '"notes":2' in call("transfer", action="export", path=str(tmp_path / "all.jsonl"))


def test_a_misspelt_dry_run_erases_nothing(memory, call):
    note = memory.remember("Staging shares the billing database")

    assert "no argument dryRun" in call("forget", id=note.id, dryRun=True, fails=True)
    assert [one.id for one in memory.notes()] == [note.id]
