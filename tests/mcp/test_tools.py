"""Through the SDK's own client, over stdio."""

import json
import os
import re
import signal

import anyio
import pytest
from mcp import Client, StdioServerParameters

from backstory.local.resident import resident_info
from backstory.mcp import pages
from backstory.model.framing import without_injections
from tests.residents import PROGRAM, no_resident_left  # noqa: F401
from tests.turns import turn

pytestmark = pytest.mark.usefixtures("no_resident_left")


@pytest.fixture
def talk(home):
    def talk(conversation, **options):
        (home / "shop").mkdir()
        kept = {name: os.environ[name] for name in ("HOME", "HF_HOME", "XDG_CACHE_HOME")}
        server = StdioServerParameters(
            command=PROGRAM[0],
            args=[*PROGRAM[1:], "mcp", "--home", str(home / "backstory")],
            env=kept | {"BACKSTORY_AGENT": "reviewer"},
            cwd=home / "shop",
        )

        async def run():
            async with Client(server, **options) as client:
                return await conversation(client)

        return anyio.run(run)

    return talk


async def call(client, tool, /, *, fails=False, **arguments):
    result = await client.call_tool(tool, arguments)
    [content] = result.content
    assert result.is_error is fails, content.text
    return content.text


@pytest.mark.parametrize("options", [{}, {"mode": "legacy"}])
def test_the_definitions_stay_small(talk, options):
    tools = talk(lambda client: client.list_tools(), **options).tools

    definitions = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
    assert len(tools) <= 8
    assert len(json.dumps(definitions).encode()) <= 6500
    assert {tool.name: bool(tool.annotations.read_only_hint) for tool in tools} == {
        "search": True,
        "show": True,
        "remember": False,
        "brief": True,
    }
    assert tools[0].meta == {"anthropic/alwaysLoad": True}


def test_a_session_saves_and_finds_and_outlives_its_resident(talk, memory):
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

    talk(conversation)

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
