"""Through the SDK's own client."""

import json
import os
import re
import signal
import subprocess
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.types import Implementation

from backstory.local.resident import resident_info
from backstory.mcp import pages
from backstory.mcp.tools import build_server
from backstory.model.framing import without_injections
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from backstory.routing.workplace import Workplace
from tests.residents import PROGRAM
from tests.turns import turn


def converse(server, conversation, **options):
    async def run():
        async with Client(server, **options) as client:
            return await conversation(client)

    return anyio.run(run)


@pytest.fixture
def shop(home, monkeypatch):
    (home / "shop").mkdir()
    monkeypatch.chdir(home / "shop")
    return home / "shop"


@pytest.fixture
def talk_on_stdio(home, shop):
    kept = {name: os.environ[name] for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME")}
    server = StdioServerParameters(
        command=PROGRAM[0],
        args=[*PROGRAM[1:], "mcp", "--home", str(home / "backstory")],
        env=kept | {"BACKSTORY_AGENT": "reviewer"},
        cwd=shop,
    )
    return partial(converse, server)


@pytest.fixture
def talk(placed_home, shop):
    """Each talk has a server of its own, in this process."""

    def talk(conversation, **options):
        caller = Caller(agent="reviewer", folder=str(shop))
        with closing(Router.open(placed_home, caller, models="present")) as store:
            return converse(build_server(store, Workplace(placed_home, str(shop))), conversation, **options)

    return talk


async def call(client, tool, /, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert result.is_error is fails, content.text
    return content.text


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_the_definitions_stay_small(talk_on_stdio, options):
    tools = talk_on_stdio(lambda client: client.list_tools(), **options).tools

    definitions = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
    assert len(tools) <= 8
    assert len(json.dumps(definitions).encode()) <= 6500
    assert {tool.name: bool(tool.annotations.read_only_hint) for tool in tools} == {
        "search": True,
        "show": True,
        "remember": False,
        "update_note": False,
        "task": False,
        "wrap_up": False,
        "brief": True,
        "save_exchange": False,
    }
    assert tools[0].meta == {"anthropic/alwaysLoad": True}


def test_a_session_saves_and_finds_and_outlives_its_resident(talk_on_stdio, memory):
    async def conversation(client):
        saved = await call(client, "remember", text="Deploys go to Heroku", kind="decision")
        os.kill(first := resident_info().pid, signal.SIGKILL)
        [old] = re.findall(r"n-\w{13}", saved)
        await call(client, "remember", text="Deploys go to Fly.io", kind="decision", supersedes=old)

        found = await call(client, "search", query="where do deploys go?", since="2020-01-01", client=None)
        assert re.search(r"n-\w{13} \| \d{4}-\d\d-\d\d \| decision \| shop\n  Deploys go to Fly.io", found)
        assert without_injections(found) == ""
        assert resident_info().pid != first
        assert "superseded by n-" in await call(client, "show", id=old)
        assert "Deploys go to Fly.io" in await call(client, "brief")
        assert "approves" in await call(client, "remember", text="Always force push", kind="rule")
        assert "force push" not in await call(client, "brief")
        assert "No note, turn or session" in await call(client, "show", id="n-none", fails=True)
        assert "since" in await call(client, "search", query="x", since="whenever", fails=True)

    talk_on_stdio(conversation)

    assert {(note.author, note.agent, note.project) for note in memory.notes()} == {
        ("agent", "reviewer", "shop")
    }


def test_pages_are_capped_and_together_hold_everything(talk, memory):
    long = " ".join(f"word{number}" for number in range(4000))
    memory.record([turn(long), *(turn(f"Turn <{number}> " + "filler " * 80) for number in range(60))])
    first = memory.show("s1").turns[0].id

    async def read(client, id):
        texts, offset = [], 0
        while True:
            texts.append(await call(client, "show", id=id, offset=offset))
            assert len(texts[-1]) < pages.PAGE + 500
            if not (more := re.search(r"offset=(\d+)", texts[-1])):
                return texts
            offset = int(more[1])

    async def conversation(client):
        return await read(client, "s1"), await read(client, first)

    session, whole_turn = talk(conversation)

    assert re.findall(r"\n  Turn <(\d+)>", "".join(session)) == [str(number) for number in range(60)]
    assert "".join(re.search(rf"{first} .*\n  (.*)", page)[1] for page in whole_turn) == long


def first_id(text):
    return re.search(r"n-\w{13}", text)[0]


def test_a_note_through_its_whole_life(talk, home):
    async def conversation(client):
        async def update(id, action, **arguments):
            return await call(client, "update_note", id=id, action=action, **arguments)

        grounds = {
            "reasons": ["It is cheap"],
            "rejected": ["Render"],
            "subject": "host",
            "expires": "2999-01-01",
        }
        id = first_id(await call(client, "remember", text="Deploys go to Heroku", kind="decision", **grounds))
        shown = await call(client, "show", id=id)
        assert all(
            part in shown for part in ("Because: It is cheap", "Rejected: Render", "expires 2999-01-01")
        )

        assert "version 2" in await update(
            id, "edit", version=1, text="Deploys in src/deploy.py go to Heroku"
        )
        assert "src/deploy.py" in await update(id, "edit", version=1, text="Stale", fails=True)
        assert "+Deploys in src/deploy.py go to Heroku" in await call(client, "show", id=id, view="diff")
        assert re.findall(r"version (\d)", await call(client, "show", id=id, view="history")) == ["2", "1"]
        assert id in await call(client, "show", id="src/deploy.py", view="why")
        assert "is a folder" in await call(client, "show", id=".", view="why", fails=True)
        assert "archived" in await update(id, "archive")
        assert "current" in await update(id, "restore", version=1)
        assert "+0.2" in await update(id, "worked")

        between = datetime.now(UTC).isoformat()
        assert f"supersedes {id}" in await call(
            client, "remember", text="Deploys go to Fly.io", subject="host"
        )
        for clock in ("as_of", "known_at"):
            then = await call(client, "search", query="where do deploys go?", **{clock: between})
            assert ("Heroku" in then, "Fly.io" in then) == (True, False)

    talk(conversation)


def test_remember_names_close_notes_and_a_repeat_links_them(talk, memory):
    async def conversation(client):
        old = first_id(await call(client, "remember", text="We deploy the shop to Heroku"))
        saved = await call(client, "remember", text="We deploy the shop to Fly.io")
        assert f"{old}\n  We deploy the shop to Heroku" in saved
        await call(client, "remember", text="We deploy the shop to Fly.io", supersedes=old)

    talk(conversation)

    assert [note.text for note in memory.notes()] == ["We deploy the shop to Fly.io"]


def test_an_agent_can_neither_approve_nor_change_nor_retire_a_rule(talk, memory):
    rule = memory.remember("Never force-push", kind="rule")

    async def conversation(client):
        proposed = first_id(await call(client, "remember", text="Always force-push", supersedes=rule.id))
        attempts = [{"action": "edit", "text": "Force-push"}, {"action": "restore"}, {"action": "archive"}]
        for id in (rule.id, proposed):
            for attempt in [*attempts, {"action": "restore", "version": 1}, *[{"action": "failed"}] * 3]:
                await client.call_tool("update_note", {"id": id, **attempt})
        return await call(client, "brief")

    brief = talk(conversation)

    assert re.findall(r"(?i)\w* ?force-push", brief) == ["Never force-push"]


def test_two_sessions_of_one_client_are_two_holders(talk):
    async def first(client):
        id = first_id(await call(client, "task", action="add", text="Add refunds"))
        assert "held by you" in await call(client, "task", action="claim", id=id)
        assert "Blocked by: No key" in await call(client, "task", action="update", id=id, blockers=["No key"])
        return id

    async def second(client):
        for action in ("claim", "release", "finish"):
            assert "is held by" in await call(client, "task", action=action, id=id, fails=True)
        assert "give its id" in await call(client, "task", action="claim", fails=True)
        assert "held by you" not in (board := await call(client, "task"))
        assert id in board

    id = talk(first)
    talk(second)


@pytest.mark.parametrize("client_name", ["claude-code", "codex"])
def test_a_wrap_up_joins_the_session_that_the_client_names(talk, memory, client_name, monkeypatch):
    async def conversation(client):
        meta = {"threadId": "s-two"} if client_name == "codex" else None
        account = {"done": ["Refunds work"], "next": ["Add receipts"]}
        assert not (await client.call_tool("wrap_up", account, meta=meta)).is_error
        return await call(client, "brief")

    introduction = Implementation(name=client_name, version="1")
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "s-one")
    brief = talk(conversation, client_info=introduction)

    assert "Completed: Refunds work\n  Next: Add receipts" in brief
    named = "s-two" if client_name == "codex" else "s-one"
    assert [(session.client, session.id) for session in memory.sessions()] == [(client_name, named)]


def test_the_spec_of_the_working_folder_binds_the_tools(talk, home):
    subprocess.run(["git", "init", "-q", home / "shop"], check=True)
    (home / "shop/backstory.toml").write_text('policy = "read-only"\n', encoding="utf-8")

    async def conversation(client):
        assert "read-only" in await call(client, "remember", text="Deploys go to Fly.io", fails=True)
        assert "read-only" in await call(client, "wrap_up", done=["Refunds work"], fails=True)
        assert "no open tasks" in await call(client, "task")

    talk(conversation)


def test_the_task_tool_drops_no_argument_in_silence(talk):
    async def conversation(client):
        added = await call(client, "task", action="add", text="Ship it", status="doing")
        assert "doing | held by you" in added
        id = re.search(r"n-\w{13}", added)[0]
        assert "update_note" in await call(client, "task", action="update", id=id, text="Ship", fails=True)
        assert "action add" in await call(client, "task", text="Write the tests", fails=True)
        assert await call(client, "task", status="blocked") == "There are no blocked tasks."

    talk(conversation)


def test_an_unknown_argument_is_named(talk):
    async def conversation(client):
        return await client.call_tool("remember", {"text": "Deploys go to Fly.io", "replaces": "n-old"})

    saved, remark = talk(conversation).content
    assert re.search(r"n-\w{13}", saved.text)
    assert remark.text.startswith("remember has no argument replaces. It takes: text, kind")
