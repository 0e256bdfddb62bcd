"""Against a provider of the test's own, on loopback."""

import time

import anyio
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from starlette.responses import JSONResponse, Response
from starlette.routing import Route, Router

from backstory.model.errors import BackstoryError
from backstory.server.team.oauth import provider_tokens
from backstory.settings import load_settings
from tests.mcp.test_tools import call
from tests.server.team.oauth.signing_in import register, whoami
from tests.server.team.test_mcp_routes import connected
from tests.serving import serving_app, serving_folder

AUDIENCE = "https://memory.example/mcp"
SETTINGS = """
[server.provider]
issuer = "{url}"
audience = "https://memory.example/mcp"
jwks_url = "{url}/keys"
owner_claim = "email"
members = [
    {{group = "leads", stores = ["team"], admin = true}},
    {{group = "staff", stores = ["team"]}},
    {{group = "guests", stores = ["handbook"], read_only = true}},
]
"""


class Provider:
    def __init__(self):
        self.id, self.key, self.algorithm = "first", rsa.generate_private_key(65537, 2048), "RS256"
        self.fetches, self.outage = 0, None

    def rotate(self):
        self.id, self.key, self.algorithm = "second", ec.generate_private_key(ec.SECP256R1()), "ES256"

    def keys(self, request):
        self.fetches += 1
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return self.outage or JSONResponse({"keys": [public | {"kid": self.id}]})

    def token(self, signer=None, **changed):
        claims = {"iss": self.url, "aud": AUDIENCE, "exp": time.time() + 600, "email": "a@example.com"}
        claims = {
            name: it for name, it in (claims | {"groups": ["staff"]} | changed).items() if it is not None
        }
        return jwt.encode(claims, *(signer or (self.key, self.algorithm)), headers={"kid": self.id})


@pytest.fixture
def provider():
    its = Provider()
    with serving_app(Router([Route("/keys", its.keys)])) as its.url:
        yield its


def configured(home, url):
    (home / "backstory").mkdir(exist_ok=True)
    (home / "backstory/settings.toml").write_text(SETTINGS.format(url=url), encoding="utf-8")
    return home / "backstory"


@pytest.fixture
def served(home, provider):
    with serving_folder(configured(home, provider.url), models="none") as one:
        yield one


def test_clients_are_sent_to_the_provider_whose_token_calls_a_tool(served, provider):
    http = served.http()
    metadata = http.get("/.well-known/oauth-protected-resource/mcp").json()

    async def talk():
        async with connected(served, provider.token()) as client:
            return await call(client, "remember", text="Deploys go to Fly.io", project="shop")

    assert metadata["authorization_servers"] == [provider.url]
    assert "projects/shop/" in anyio.run(talk)
    assert register(http).status_code == 401
    assert whoami(http, served.key()).status_code == 200
    assert served.team.store_names() == ["handbook", "private", "team"]
    assert provider.fetches == 1


def test_the_first_group_that_fits_gives_the_rights(served, provider):
    def rights(groups):
        grant = whoami(served.http(), provider.token(groups=groups)).json()
        return [grant[name] for name in ("owner", "stores", "read_only", "admin")]

    assert rights(["guests", "leads"]) == ["a@example.com", ["team"], False, True]
    assert rights("guests") == ["a@example.com", ["handbook"], True, False]


def test_which_tokens_are_refused(served, provider):
    http, now = served.http(), time.time()
    invalid = [
        *({name: None} for name in ("exp", "iss", "aud")),
        {"exp": now - 60},
        {"nbf": now + 600},
        {"iss": "https://other.example"},
        {"aud": "https://other.example/mcp"},
        {"signer": (rsa.generate_private_key(65537, 2048), "RS256")},
        {"signer": ("s" * 32, "HS256")},
        {"signer": (None, "none")},
    ]
    unwelcome = [
        *({"groups": groups} for groups in (None, ["staffers"], "staffers", {"staff": 1})),
        *({"email": name} for name in (None, "", " ", "me", 7, "a\0")),
        {"email_verified": False},
    ]

    assert {whoami(http, provider.token(**wrong)).status_code for wrong in invalid} == {401}
    assert {whoami(http, provider.token(**wrong)).status_code for wrong in unwelcome} == {403}
    assert {whoami(http, junk).status_code for junk in ("..", "a.b.c", "e30.e30.")} == {401}


@pytest.fixture
def no_pause(monkeypatch):
    monkeypatch.setattr(provider_tokens, "PAUSE_SECONDS", 0)


def test_a_new_signing_key_is_fetched_and_the_old_one_ends(no_pause, served, provider):
    http, old = served.http(), provider.token()
    assert whoami(http, old).status_code == 200

    provider.rotate()

    assert [whoami(http, token).status_code for token in (provider.token(), old)] == [200, 401]


def test_a_provider_that_is_down_gives_503_and_is_not_hammered(served, provider, monkeypatch):
    http = served.http()
    monkeypatch.setattr(provider_tokens, "PAUSE_SECONDS", 0)
    for provider.outage in (Response(status_code=500), Response("<html>"), JSONResponse({"keys": []})):
        assert whoami(http, provider.token()).status_code == 503

    provider.outage = None
    monkeypatch.setattr(provider_tokens, "PAUSE_SECONDS", 600)
    assert (whoami(http, provider.token()).status_code, provider.fetches) == (503, 3)
    assert whoami(http, served.key()).status_code == 200
    monkeypatch.setattr(provider_tokens, "PAUSE_SECONDS", 0)
    assert whoami(http, provider.token()).status_code == 200


def test_keys_are_not_fetched_in_the_clear(home):
    with pytest.raises(BackstoryError, match="https"):
        load_settings(configured(home, "http://provider.example"))


def test_an_expiry_in_milliseconds_is_refused_with_its_cause(served, provider):
    reply = whoami(served.http(), provider.token(exp=time.time() * 1000))

    assert (reply.status_code, "in seconds" in reply.text) == (401, True)
