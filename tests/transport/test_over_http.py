from contextlib import closing

import pytest
from starlette.responses import HTMLResponse, Response

from backstory import Memory
from backstory.model.errors import AccessError, ConflictError, InputError, StoreError
from backstory.model.scopes import Caller
from backstory.model.work import Standing
from backstory.server.ports import listen, url_of
from backstory.server.team.app import build_app
from backstory.server.team.telemetry import Telemetry
from backstory.transport.over_http import OverHttp
from tests.serving import serving_app, serving_folder
from tests.turns import turn

TOKEN = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"


@pytest.fixture
def served(home):
    with serving_folder(home / "backstory", models="none") as one:
        yield one


def test_errors_arrive_as_themselves(served):
    memory = Memory(served.with_key(served.key()))
    note = memory.remember("Deploys go to Fly.io")

    with pytest.raises(ConflictError, match="version 1"):
        memory.edit(note.id, "Deploys go to Render", version=7)
    with pytest.raises(InputError, match="kind"):
        memory.remember("x", kind="rumour")
    with pytest.raises(AccessError, match="does not know this key"):
        served.with_key("bsk_wrong").whoami()
    with pytest.raises(StoreError, match="read-only"):
        Memory(served.with_key(served.key(), Caller(policy="read-only"))).remember("x")


def test_text_is_redacted_before_it_leaves(served):
    app, sent = build_app(served.team, Telemetry()), []

    async def listening(scope, receive, send):
        async def heard():
            sent.append(message := await receive())
            return message

        await app(scope, heard, send)

    with serving_app(listening) as url, closing(OverHttp(f"{url}/mcp", served.key(), Caller())) as transport:
        memory = Memory(transport)
        memory.record(iter([turn(f"Use {TOKEN} and <private>walrus</private>")]))
        memory.remember("The bot needs a token", reasons=[f"It has {TOKEN}"])
        memory.search(TOKEN)

    assert "The bot needs a token" in repr(sent)
    assert TOKEN not in repr(sent) and "walrus" not in repr(sent)


def test_a_write_whose_reply_is_lost_is_sent_again_and_made_once(served):
    app, lost, key = build_app(served.team, Telemetry()), [], served.key()
    memory = Memory(served.with_key(key))
    control, id = (memory.remember(text, kind="lesson").id for text in ("Run make clean", "Pin the linter"))

    async def lose(message):
        lost.append(message)

    async def proxy(scope, receive, send):
        if scope["type"] == "lifespan" or lost:
            return await app(scope, receive, send)
        await app(scope, receive, lose)
        return await Response(status_code=502)(scope, receive, send)

    with serving_app(proxy) as url, closing(OverHttp(url, key, Caller())) as transport:
        standing = transport.call("outcome", Standing, id=id, worked=True).standing

    assert lost[0]["status"] == 200
    assert standing == memory.show(id).note.standing == memory.outcome(control, worked=True).standing


@pytest.mark.parametrize(
    "reply",
    [HTMLResponse("<h1>It works</h1>"), Response(status_code=307, headers={"Location": "/elsewhere"})],
)
def test_a_reply_that_is_not_ours_is_named_as_such(reply):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await reply(scope, receive, send)

    with (
        serving_app(app) as url,
        closing(OverHttp(url, "bsk_key", Caller())) as transport,
        pytest.raises(StoreError, match="not Backstory's"),
    ):
        transport.whoami()


def test_a_server_that_hangs_or_is_down_is_given_up_on():
    with (
        listen("127.0.0.1", 0) as link,
        closing(OverHttp(url_of(link), "bsk_key", Caller(), deadline=0.2)) as transport,
    ):
        with pytest.raises(StoreError, match="no answer in time, so a change may or may not have been saved"):
            transport.whoami()
        link.close()
        with pytest.raises(StoreError, match="cannot be reached"):
            transport.whoami()


def test_a_key_does_not_cross_a_network_in_plain_unless_told(monkeypatch):
    with pytest.raises(InputError, match="Plain http"):
        OverHttp("http://memory.example", "bsk_key", Caller())
    for wrong in ("memory.example", "ftp://memory.example", "https://a:bsk_key@memory.example", "http://["):
        with pytest.raises(InputError, match="Write a server's URL like"):
            OverHttp(wrong, "bsk_key", Caller())

    monkeypatch.setenv("BACKSTORY_ALLOW_HTTP", "1")
    OverHttp("http://memory.example", "bsk_key", Caller()).close()
