import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import cycle
from urllib.parse import urlsplit

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

from backstory.server.team.oauth import issuer
from backstory.store import sign_ins
from backstory.store.keys import revoke_key
from tests.mcp.test_tools import call
from tests.server.team.oauth.signing_in import (
    answer,
    code_for,
    page_for,
    redeem,
    refresh,
    register,
    sent_back,
    sign_in,
    whoami,
)
from tests.serving import serving_folder
from tests.turns import bytes_on_disk


@pytest.fixture
def pass_time(monkeypatch):
    return lambda **span: monkeypatch.setattr(issuer, "_now", lambda: datetime.now(UTC) + timedelta(**span))


@pytest.mark.parametrize("mode", [{}, {"mode": "legacy"}], ids=["stateless", "legacy"])
def test_the_sdks_client_signs_in_and_calls_a_tool_while_replicas_take_turns(replicas, mode):
    key, url = replicas[0].key("alice"), replicas[0].url
    ports, seen = [urlsplit(one.url).port for one in replicas], {}
    turns = cycle(ports)

    class Balancer(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            port = next(turns) if request.url.port in ports else request.url.port
            seen[request.method, request.url.path] = port
            to = request.url.copy_with(port=port)
            return await super().handle_async_request(
                httpx2.Request(request.method, to, headers=request.headers, stream=request.stream)
            )

    def balanced(**options):
        return httpx2.AsyncClient(transport=Balancer(verify=False), trust_env=False, timeout=60, **options)

    async def person(start):
        async with balanced(follow_redirects=True) as browser:
            page = await browser.get(start)
            assert "Editor" in page.text
            back = await browser.post(
                page.url,
                data={"key": key, "answer": "allow"},
                headers={"Origin": url},
                follow_redirects=False,
            )
            with anyio.CancelScope(shield=True):
                await browser.get(back.headers["location"])
                await browser.aclose()

    async def talk():
        async with (
            balanced(auth=BrowserAuth("Editor", open_url=person, http_client_factory=balanced)) as http,
            Client(streamable_http_client(f"{url}/mcp?project=shop", http_client=http), **mode) as client,
        ):
            assert "projects/shop/" in await call(client, "remember", text="Deploys go to Fly.io")
            assert "Fly.io" in await call(client, "search", query="deploys")

    anyio.run(talk)

    assert seen["POST", "/register"] != seen["GET", "/authorize"] != seen["POST", "/authorize"]
    assert seen["POST", "/authorize"] != seen["POST", "/token"]


def test_a_token_has_its_keys_grant_is_kept_hashed_and_dies_with_the_key(served):
    http, key = served.http(), served.key(name="laptop", role="reviewer", read_only=True)
    client, code = code_for(http, key)
    tokens = redeem(http, client, code).json()

    assert whoami(http, tokens["access_token"]).json() | {"expires": None} == whoami(http, key).json()
    assert {whoami(http, other).status_code for other in (code, tokens["refresh_token"])} == {401}
    assert answer(http, page_for(client), tokens["access_token"]).status_code == 403
    kept = bytes_on_disk()
    assert not any(
        one[4:].encode() in kept for one in (code, tokens["access_token"], tokens["refresh_token"])
    )

    with served.team.home.write() as connection:
        revoke_key(connection, "laptop", datetime.now(UTC))

    assert whoami(http, tokens["access_token"]).status_code == 401
    assert refresh(http, client, tokens).json()["error"] == "invalid_grant"
    assert "revoked" in answer(http, page_for(client), key).text


def test_a_sign_in_for_reading_stays_so_after_a_refresh(served):
    http = served.http()
    client, tokens = sign_in(http, served.key(), read_only="on")

    token = refresh(http, client, tokens, scope="offline_access").json()["access_token"]

    assert served.http(token).post("/v1/remember", json={"text": "A fact"}).status_code == 403


def test_a_code_needs_its_client_verifier_redirect_and_resource(served):
    http = served.http()
    client, code = code_for(http, served.key())

    assert [
        redeem(http, client, code, **wrong).json()["error"]
        for wrong in (
            {"client_id": register(http).json()["client_id"]},
            {"code_verifier": "w" * 43},
            {"redirect_uri": "http://127.0.0.1:8/callback"},
            {"resource": "https://other.example/mcp"},
        )
    ] == ["invalid_grant", "invalid_grant", "invalid_request", "invalid_target"]
    assert redeem(http, client, code, resource=f"{served.url}/mcp").status_code == 200


def test_a_code_works_once_among_replicas_and_its_second_use_ends_the_sign_in(replicas):
    links = [one.http() for one in replicas * 2]
    client, code = code_for(links[0], replicas[0].key())

    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda http: redeem(http, client, code), links))

    [tokens] = [reply.json() for reply in replies if reply.status_code == 200]
    assert whoami(links[1], tokens["access_token"]).status_code == 401


def test_refresh_tokens_rotate_and_a_late_second_use_ends_the_sign_in(served, pass_time):
    http = served.http()
    client, first = sign_in(http, served.key())
    second = refresh(http, client, first).json()

    assert refresh(http, client, first).json()["error"] == "invalid_grant"
    assert whoami(http, second["access_token"]).status_code == 200
    pass_time(minutes=1)
    assert refresh(http, client, first).json()["error"] == "invalid_grant"
    assert whoami(http, second["access_token"]).status_code == 401
    assert refresh(http, client, second).json()["error"] == "invalid_grant"


def test_codes_and_tokens_expire(served, pass_time):
    http, key = served.http(), served.key()
    (client, tokens), late = sign_in(http, key), code_for(http, key)

    pass_time(minutes=6)
    assert redeem(http, *late).json()["error"] == "invalid_grant"
    pass_time(minutes=61)
    assert whoami(http, tokens["access_token"]).status_code == 401
    tokens = refresh(http, client, tokens).json()
    assert whoami(http, tokens["access_token"]).status_code == 200
    pass_time(days=31)
    assert refresh(http, client, tokens).json()["error"] == "invalid_grant"


@pytest.mark.parametrize("kind", ["access_token", "refresh_token"])
def test_revoking_either_token_ends_that_sign_in_and_no_other(served, kind):
    http, key = served.http(), served.key()
    (client, tokens), (_, other) = sign_in(http, key), sign_in(http, key)

    for revoked in (tokens, other):
        assert http.post("/revoke", data={"client_id": client, "token": revoked[kind]}).status_code == 200

    assert [whoami(http, one["access_token"]).status_code for one in (tokens, other)] == [401, 200]
    assert refresh(http, client, tokens).json()["error"] == "invalid_grant"


def test_registration_is_bounded_and_keeps_the_clients_that_were_let_in(home, monkeypatch):
    monkeypatch.setattr(sign_ins, "MOST_WAITING", 2)
    monkeypatch.setattr(issuer, "REGISTRATIONS", 4)
    with serving_folder(home / "backstory", models="none") as served:
        http = served.http()
        clients = [code_for(http, served.key())[0], *(register(http).json()["client_id"] for _ in range(3))]
        refused = [register(http) for _ in range(3)][-1]

        assert [http.get(page_for(one)).status_code for one in clients[:2]] == [200, 400]
        assert (refused.status_code, "4 registrations a minute" in refused.text) == (429, True)
        assert "16 KB" in register(http, client_name="x" * 20_000).text


def test_which_redirects_may_be_registered(served):
    http = served.http()
    good = ["https://app.example/cb?a=1", "http://localhost:1/cb", "http://[::1]/cb", "cursor://editor/cb"]
    bad = [
        "http://app.example/",
        "JavaScript:alert(1)",
        "data:,x",
        "https://a.example/#x",
        "https://a@b.example/",
    ]

    assert register(http, redirect_uris=good).json()["token_endpoint_auth_method"] == "none"
    assert {register(http, redirect_uris=[uri]).json()["error"] for uri in bad} == {"invalid_redirect_uri"}


def test_the_addresses_are_those_of_the_proxy(home):
    with serving_folder(home / "backstory", models="none", url="https://memory.example/") as served:
        http = served.http()
        path = "/.well-known/oauth-protected-resource/mcp"

        assert (
            f'resource_metadata="https://memory.example{path}"'
            in http.post("/mcp").headers["WWW-Authenticate"]
        )
        assert http.get(path).json()["resource"] == "https://memory.example/mcp"
        assert (
            http.get("/.well-known/oauth-authorization-server").json()["issuer"] == "https://memory.example"
        )
        for host in ('localhost:1"', "localhost:99999", "[::1%x]"):
            assert http.get(path, headers={"Host": host}).status_code == 421


def test_it_can_be_turned_off(home):
    with serving_folder(home / "backstory", models="none", oauth=False) as served:
        refused = register(served.http())

        assert (refused.status_code, refused.headers["WWW-Authenticate"]) == (401, 'Bearer realm="backstory"')


def test_odd_values_are_never_a_fault(replicas):
    http, key, chance = replicas[0].http(), replicas[0].key(), random.Random(6)
    odd = ["", "\0", "é\u202e", "bsr_\0", "bsc_", "x" * 3000, "http://[", "a\r\nb: c", "%ff"]
    client, code = code_for(http, key)
    fields = ["client_id", "redirect_uri", "resource", "state", "scope", "code_challenge", "code_verifier"]

    for _ in range(12):
        changed, value = {chance.choice(fields): chance.choice(odd)}, chance.choice(odd)
        replies = [
            register(http, client_name=value, scope=value, grant_types=["authorization_code", value]),
            answer(http, page_for(client, **changed), chance.choice([key, value])),
            redeem(http, client, chance.choice([code, value]), **changed),
            refresh(http, client, {"refresh_token": value}, **changed),
            http.post("/revoke", data={"client_id": client, "token": value} | changed),
            http.post(chance.choice(["/token", "/register"]), content=b"\xff[" * 999),
            http.post("/token", files={"client_id": value}),
        ]
        assert max(reply.status_code for reply in replies) < 500, (changed, value)
    assert sent_back(answer(http, page_for(client, state="a\r\nb"), key))["state"] == "a\r\nb"


def test_a_token_does_not_open_the_web_app_where_it_could_make_a_key(served):
    http, key = served.http(), served.key(admin=True)
    token = sign_in(http, key)[1]["access_token"]

    def pages_with(secret):
        entered = served.http().post("/ui/sign-in", data={"key": secret})
        listed = served.http().get("/ui/stores/keys", headers={"Cookie": f"backstory_key={secret}"})
        return entered.status_code, listed.status_code

    assert whoami(http, token).json()["admin"]
    assert (pages_with(key), pages_with(token)) == ((303, 200), (401, 401))
