"""Through the SDK's own client."""

import json
import subprocess
from contextlib import asynccontextmanager

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from backstory import Memory
from tests.mcp.test_tools import call


@asynccontextmanager
async def connected(served, key, way="auto", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers["Authorization"] = f"Bearer {key}"
    async with httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=60) as http:
        if way == "sse":
            link = sse_client(f"{served.url}/sse", headers=headers, timeout=60)
        else:
            link = streamable_http_client(f"{served.url}/mcp", http_client=http)
        async with Client(link, **({} if way == "auto" else {"mode": "legacy"})) as client:
            yield client


@pytest.mark.parametrize("way", ["auto", "legacy", "sse"])
def test_each_call_has_its_own_caller_and_project(served, way):
    hers, his = served.key("alice"), served.key("bob", read_only=True)

    async def talk():
        async with (
            connected(served, hers, way, Backstory_Project="shop") as alice,
            connected(served, his, way) as bob,
        ):
            assert "projects/shop/" in await call(alice, "remember", text="Deploys go to Fly.io")
            assert "projects/blog/" in await call(
                alice, "remember", text="Posts are markdown", project="blog"
            )
            await call(alice, "remember", text="My walrus is called Ada", layer="user")
            for said in ("Saved.", "Known already."):
                assert (
                    await call(alice, "save_exchange", user="Why is billing slow?", assistant="No index")
                    == said
                )
            assert "No index" in await call(bob, "brief", task="speed up slow billing", project="shop")
            assert "Ada" in await call(alice, "search", query="walrus")
            assert "Ada" not in await call(bob, "search", query="walrus")
            assert "read-only" in await call(bob, "remember", text="Mine", fails=True)

    anyio.run(talk)

    metrics = served.http(served.key(admin=True)).get("/metrics").text
    assert 'tool_calls_total{outcome="ok",tool="remember"} 3.0' in metrics


def test_a_tool_that_works_in_a_project_takes_its_name_and_no_folder(served):
    async def talk():
        async with connected(served, served.key()) as client:
            tools = (await client.list_tools()).tools
            assert [one.name for one in tools if "project" not in one.input_schema["properties"]] == [
                "update_note"
            ]
            place = {"name": "shop", "folder": "/srv/shop"}
            assert "as a name" in await call(client, "remember", text="A till", project=place, fails=True)
            await call(client, "remember", text="Deploys go to Fly.io", project="shop")
            assert "shop has no map" in await call(
                client, "show", id=".", view="map", project="shop", fails=True
            )
            assert (await call(client, "brief", project="shop")).count("Fly.io") == 1

    anyio.run(talk)


def test_the_definitions_stay_small(served):
    async def talk():
        async with connected(served, served.key()) as client:
            return (await client.list_tools()).tools

    tools = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in anyio.run(talk)]

    assert len(tools) <= 8
    assert len(json.dumps(tools).encode()) < 6500


def test_a_task_is_held_by_a_key_on_any_replica(replicas):
    one, two = replicas
    hers, his = one.key("alice", name="laptop"), one.key("bob")
    id = Memory(one.with_key(hers)).add_task("Rotate the certificates").id

    async def talk():
        async with connected(one, hers) as alice, connected(one, his) as bob:
            await call(alice, "task", action="claim", id=id)
            assert "laptop" in await call(bob, "task", action="claim", id=id, fails=True)
        async with connected(two, hers, "legacy") as alice:
            assert "done" in await call(alice, "task", action="finish", id=id)

    anyio.run(talk)


def test_why_does_not_read_the_servers_disk(served, home):
    (home / "app.py").write_text("", encoding="utf-8")
    git = ["git", "-C", home, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    for command in (["init"], ["add", "app.py"], ["commit", "-m", "Add the walrus"]):
        subprocess.run([*git, *command], check=True, capture_output=True)

    async def talk():
        async with connected(served, served.key()) as client:
            return [await call(client, "show", view="why", id=str(path)) for path in (home / "app.py", home)]

    assert set(anyio.run(talk)) == {"No session, commit or note is on record for that file."}


def test_a_stream_takes_messages_only_with_the_key_that_opened_it(served):
    hers, his = served.http(served.key("alice")), served.http(served.key("bob"))
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}

    with hers.stream("GET", "/sse") as stream:
        lines = stream.iter_lines()
        path = next(line for line in lines if line.startswith("data: ")).removeprefix("data: ")

        assert [http.post(path, json=ping).status_code for http in (his, hers)] == [404, 202]
