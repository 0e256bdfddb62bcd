import logging
import threading
from datetime import UTC, datetime, timedelta

import pytest
from starlette.datastructures import Headers

from backstory.operations import _checked
from backstory.operations.context import OPERATIONS
from backstory.server.team.faults import Refusal
from backstory.server.team.gate import require_own_address
from backstory.server.team.limits import NESTING, Rates
from backstory.server.team.openapi import description
from backstory.server.team.telemetry import JsonLines
from backstory.settings.serving import Serving
from backstory.store.keys import revoke_key
from tests.serving import serving_folder
from tests.turns import bytes_on_disk


def every_route():
    described = [(method, path) for path, its in description()["paths"].items() for method in its]
    others = [
        ("post", "/mcp"),
        ("get", "/sse"),
        ("post", "/messages/"),
        ("get", "/openapi.json"),
        ("get", "/x"),
    ]
    return described + others


def test_only_health_is_served_without_a_key(served):
    for http in (served.http(), served.http("bsk_wrong")):
        replies = {path: http.request(method, path) for method, path in every_route()}

        assert replies.pop("/health").json() == {"status": "ok"}
        assert {(one.status_code, one.headers["WWW-Authenticate"][:6]) for one in replies.values()} == {
            (401, "Bearer")
        }


@pytest.mark.parametrize(("header", "status"), [({"Host": "other.example"}, 421), ({"Origin": "null"}, 403)])
def test_every_route_checks_host_and_origin(served, header, status):
    http = served.http(served.key())

    assert {http.request(*route, headers=header).status_code for route in every_route()} == {status}


@pytest.mark.parametrize(
    ("settings", "host", "origin", "passes"),
    [
        ({}, "localhost:1", "http://localhost:1", True),
        ({}, "[::1]:1", None, True),
        ({}, "localhost:1", "http://localhost:2", False),
        ({}, "other.example@localhost", None, False),
        ({}, "localhost.other.example", None, False),
        ({}, "[", None, False),
        ({}, "", None, False),
        ({}, "192.0.2.1", None, False),
        ({"host": "0.0.0.0"}, "192.0.2.1:8765", None, True),
        ({"host": "0.0.0.0"}, "other.example", None, False),
        ({"names": ("Memory.Example",)}, "memory.example:443", None, True),
        ({"url": "https://memory.example/"}, "localhost", "https://memory.example", True),
    ],
)
def test_which_addresses_are_its_own(settings, host, origin, passes):
    headers = Headers({"host": host} | ({"origin": origin} if origin else {}))
    try:
        require_own_address(headers, Serving(**settings))
    except Refusal:
        assert not passes
    else:
        assert passes


def test_a_key_stops_working_at_once_on_every_replica(replicas):
    one, two = replicas
    http = two.http(one.key(name="laptop"))
    assert http.get("/v1/whoami").json()["name"] == "laptop"

    with one.team.home.write() as connection:
        revoke_key(connection, "laptop", datetime.now(UTC))

    assert "revoked" in http.get("/v1/whoami").json()["message"]
    late = two.http(one.key(expires=datetime.now(UTC) - timedelta(seconds=1))).get("/v1/whoami")
    assert (late.status_code, "expired" in late.text) == (401, True)


def test_a_key_is_kept_hashed_and_may_be_sent_as_a_token(served):
    key = served.key()

    assert served.http().get("/v1/whoami", headers={"Authorization": f"Token {key}"}).status_code == 200
    assert key[4:].encode() not in bytes_on_disk()


def test_each_limit_is_named_and_nothing_is_saved(home):
    with serving_folder(home / "backstory", models="none", body_megabytes=1, batch=3) as served:
        http, large = served.http(served.key()), b" " * (2**20 + 1)

        def refusal(path, **request):
            reply = http.post(path, **request)
            return f"{reply.status_code} {reply.json()['message']}"

        for path in ("/v1/record", "/mcp", "/messages/"):
            assert refusal(path, content=large).startswith("413 The body is over the limit of 1 MB")
            assert refusal(path, content=iter([large])).startswith("413")
            for depth in (NESTING + 1, 100_000):
                deep = b"[" * depth + b"]" * depth
                assert refusal(path, content=deep).startswith("422 The body is nested past the limit of 32")
        turns = [{"text": f"turn {number}"} for number in range(4)]
        assert refusal("/v1/record", json={"turns": turns}).startswith(
            "422 `turns` has 4 items, over the limit of 3"
        )
        for body in (b"[]", b"{", b"\xff", b'{"turns": NaN}', b'{"turns": [], "context": 1}', b'{"self": 1}'):
            assert refusal("/v1/record", content=body).startswith("422")
        assert http.post("/v1/status").json()["turns"] == 0


def test_hits_are_cut_to_the_limit_however_the_number_is_written(served, monkeypatch):
    monkeypatch.setattr("backstory.server.team.limits.MOST_HITS", 2)
    http = served.http(served.key())
    for place in ("staging", "billing", "search"):
        http.post("/v1/remember", json={"text": f"The walrus guards {place}"})

    def search(limit):
        return http.post("/v1/search", json={"query": "walrus", "limit": limit})

    assert [len(search(limit).json()) for limit in (1, 9, 9.0, "9")] == [1, 2, 2, 2]
    assert search("many").status_code == 422


def test_a_time_that_could_not_be_read_back_is_refused(served):
    http, never = served.http(served.key()), "9999-12-31T23:59:59-23:00"
    session = {"client": "codex", "source_id": "s1", "time": "2026-03-02"}
    turn = {"source_id": "1", "form": "command", "speaker": "assistant", "text": "make", "exit_code": 2**70}

    replies = [
        http.post("/v1/remember", json={"text": "It holds", "expires": never}),
        http.post("/v1/capture", json={"session": session | {"time": never}, "turns": []}),
        http.post("/v1/capture", json={"session": session, "turns": [turn | {"time": never}]}),
        http.post("/v1/capture", json={"session": session, "turns": [turn | {"time": "2026-03-02"}]}),
    ]

    assert [reply.status_code for reply in replies] == [422, 422, 422, 200]


def test_one_key_over_its_rate_does_not_hold_up_another(home):
    with serving_folder(home / "backstory", models="none", requests_per_minute=2) as served:
        busy = served.http(served.key())
        *passed, refused = [busy.get("/v1/whoami") for _ in range(3)]

        assert [reply.status_code for reply in (*passed, refused)] == [200, 200, 429]
        assert "limit of 2 requests a minute" in refused.text
        assert 0 < int(refused.headers["Retry-After"]) <= 30
        assert served.http(served.key("bob")).get("/v1/whoami").status_code == 200


def test_the_rate_recovers_with_time():
    now = [0.0]
    rates = Rates(600, lambda: now[0])
    for _ in range(600):
        rates.take("k")
    with pytest.raises(Refusal):
        rates.take("k")

    now[0] += 0.1

    rates.take("k")


def test_a_lost_database_gives_503_and_recovers(home, own_postgres):
    with (
        own_postgres.database() as name,
        serving_folder(home, database=own_postgres.url(name), models="none") as served,
    ):
        http = served.http(served.key())
        http.post("/v1/remember", json={"text": "Staging is slow"})

        own_postgres.stop()
        lost = [http.get("/health"), http.post("/v1/notes"), http.post("/mcp", json={})]
        own_postgres.start()

        assert {(reply.status_code, reply.json()["error"]) for reply in lost} == {(503, "StoreError")}
        assert name not in "".join(reply.text for reply in lost)
        assert [note["text"] for note in http.post("/v1/notes").json()] == ["Staging is slow"]


def test_a_frozen_database_gives_503_and_recovers(served, monkeypatch):
    http, thawed, read = served.http(served.key()), threading.Event(), served.team.home.read
    with monkeypatch.context() as frozen:
        frozen.setattr("backstory.server.team.gate.DATABASE_SECONDS", 0.05)
        frozen.setattr(served.team.home, "read", lambda: thawed.wait(30) and read())
        lost = [http.get("/health"), http.post("/v1/notes"), http.post("/mcp", json={})]
    thawed.set()

    assert {(reply.status_code, reply.json()["error"]) for reply in lost} == {(503, "StoreError")}
    assert http.post("/v1/notes").json() == []


def test_metrics_are_for_an_admin_of_the_default_store(served):
    keys = [served.key(), served.key(admin=True, stores=("guests",)), served.key(admin=True, read_only=True)]
    assert [served.http(key).get("/metrics").status_code for key in keys] == [403, 403, 200]


def test_logs_and_metrics_hold_nothing_that_a_client_wrote(served, caplog, monkeypatch, request):
    def failing(context, *, query):
        raise KeyError(query)

    monkeypatch.setitem(OPERATIONS, "search", failing)
    _checked.cache_clear()
    request.addfinalizer(_checked.cache_clear)
    caplog.set_level(logging.INFO, "backstory.serve")
    http = served.http(key := served.key(admin=True))

    broken = http.post("/v1/search", json={"query": "walrus"})
    http.post("/v1/remember?walrus=1", json={"text": "walrus"})
    http.request("WALRUS", "/v1/walrus")
    logging.getLogger("mcp").error("walrus", exc_info=KeyError("walrus"))
    metrics = http.get("/metrics").text

    log = "\n".join(map(JsonLines().format, caplog.records))
    assert broken.status_code == 500
    assert 'backstory_requests_total{route="/v1/remember",status="200"} 1.0' in metrics
    assert '"route": "/v1/search", "status": 500' in log and "Unexpected KeyError" in log
    for never in ("walrus", key, "traceback"):
        assert never not in (log + metrics + broken.text).lower()
