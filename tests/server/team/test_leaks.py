"""Two servers whose stores differ only in what a caller may not see must give it the same replies."""

import json
import re
import shutil
from difflib import unified_diff

import pytest

from backstory.server.team.offers import OFFERS
from backstory.web.routes import ROOT
from tests.server.team.probes import Probe, get, pages, probes, rpc, with_hidden_ids
from tests.server.team.worlds import CALLERS, MARK, build, world

# These follow from all that a store holds or has had written: docs/access.md says so.
OF_THE_WHOLE_STORE = {"score", "signals", "size", "mark"}
STRENGTH = re.compile(r"strength [\d.]+")
BY_CHANCE = {"seconds", "sha256"}
# Rows that are anybody's to renew: caches of public history, and counts.
RENEWED = {"counters", "terms", "observations", "observed_sessions", "dreamed_sessions", "dreamers"}
SIZES_AGES_AND_SCORES = re.compile(r'[\d.,]+\s[kKM]B|<span>made .*|(?s:<details class="why">.*?</details>)')
ALWAYS_TRIED = ("admin", "the same owner's other role", "another store's")
# They carry the tools of /mcp. test_mcp_routes.py shows that a stream is its key's alone.
STREAMS = [get("/sse"), Probe("/messages/", {})]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("worlds")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BACKSTORY_HOME", str(folder / "home"))
        return build(folder)


def copy_of(built, name, tmp_path):
    return world(shutil.copytree(built.folder / name, tmp_path / name), 2)


def send(http, probe, **query):
    body = {"content" if isinstance(probe.body, bytes) else "json": probe.body}
    headers = {"Accept": "application/json, text/event-stream"}
    return http.request(probe.method, probe.path, params=query | probe.query, headers=headers, **body)


def comparable(probe, reply):
    def without_chance(fields):
        return {name: one for name, one in fields.items() if name not in OF_THE_WHOLE_STORE | BY_CHANCE}

    lines = [] if probe.path in ("/metrics", "/openapi.json") else STRENGTH.sub("", reply.text).splitlines()
    said = [json.loads(line, object_hook=without_chance) for line in lines]
    return [str(reply.status_code), *json.dumps(said, indent=1).splitlines()]


def as_kept(server, keys):
    """The private notes as their keepers see them, with any link or evidence that another has added."""
    notes = (server.caller(keys[keeper])("notes", retired=True) for keeper in ("alice", "reviewer"))
    return [
        note | {"stale": None}
        for its in notes
        for note in its
        if note["path"].startswith(("user/", "agents/"))
    ]


@pytest.mark.parametrize(
    "kind",
    [pytest.param(kind, marks=[] if kind in ALWAYS_TRIED else pytest.mark.thorough) for kind in CALLERS],
)
def test_what_is_hidden_shapes_no_reply_and_no_request_changes_it(built, tmp_path, kind):
    key, sent, replies = built.keys[kind], probes(built), {}
    query = {"agent": "writer"} if kind == "any role" else {}
    with copy_of(built, "bare", tmp_path) as bare:
        http = bare.http(key)
        replies["bare"] = [send(http, probe, **query) for probe in sent]
    with copy_of(built, "full", tmp_path) as full:
        http, began, before = full.http(key), full.now, as_kept(full, built.keys)
        full.now = began
        replies["full"] = [send(http, probe, **query) for probe in (*sent, *with_hidden_ids(built))]
        lost, after = built.rows - full.rows(), as_kept(full, built.keys)

    leaks = [
        f"{probe.name} {str(probe.body)[:120]}\n" + "\n".join(list(difference)[:24])
        for probe, *pair in zip(sent, replies["bare"], replies["full"], strict=False)
        if (difference := list(unified_diff(*(comparable(probe, one) for one in pair), n=1, lineterm="")))
    ]
    leaks += [f"marked: {reply.url.path}" for reply in replies["full"] if MARK in reply.text]
    leaks += [f"failed: {reply.url.path}" for reply in replies["full"] if reply.status_code >= 500]
    leaks += [f"lost: {row}"[:200] for row in sorted(lost) if row[1] not in RENEWED]
    leaks += [f"changed: {note}" for note in before if note not in after]
    assert not leaks, "\n\n".join(leaks)
    if kind == "admin":  # a call that is always refused would show nothing
        worked = {
            probe.name
            for probe, reply in zip(sent, replies["bare"], strict=True)
            if reply.status_code == 200 and '"isError":true' not in reply.text
        }
        assert worked == {probe.name for probe in sent}


def test_every_route_and_tool_is_probed(built, tmp_path):
    with copy_of(built, "bare", tmp_path) as server:
        tools = send(server.http(built.keys["admin"]), rpc("tools/list")).json()["result"]["tools"]
    served = {route.path for route in server.routes if route not in server.open_routes} | {
        f"tool {tool['name']}" for tool in tools
    }

    assert {f"/v1/{name}" for name in OFFERS} < served
    assert served - {probe.name for probe in (*probes(built), *STREAMS)} == set(), "Add calls to probes.py."


def test_without_a_good_key_no_route_answers(built, tmp_path):
    sent = {probe.path: probe for probe in (*probes(built), *STREAMS) if probe.path != "/health"}
    with copy_of(built, "full", tmp_path) as server:
        before, good = server.rows(), built.keys["alice"]
        for key in (None, good[:-1], built.keys["expired"], built.keys["revoked"]):
            http = server.http(key)
            replies = {
                (reply.status_code, reply.text) for reply in (send(http, one) for one in sent.values())
            }
            [(status, text)] = replies
            assert (status, MARK in text) == (401, False)
        http = server.http(built.keys["another store's"])
        opened = {path for path, one in sent.items() if send(http, one, store="private").status_code != 403}

        assert opened <= {"/v1/whoami", "/openapi.json", "/v1/notes"}
        assert server.rows() == before


def test_the_routes_that_ask_for_no_key_give_nothing_away(built, tmp_path):
    with copy_of(built, "full", tmp_path) as server:
        http, before = server.http(), server.rows()
        replies = {
            route.path: http.request(method, re.sub("{.*?}", built.hidden.users.note, route.path))
            for route in server.open_routes
            for method in sorted(route.methods - {"HEAD"})
        }
        assert server.rows() == before

    assert not [path for path, reply in replies.items() if MARK in reply.text or reply.status_code >= 500]
    answered = {path for path, reply in replies.items() if reply.status_code == 200}
    assert {path for path in answered if not path.startswith("/.well-known/")} == {"/health"}


def test_what_is_hidden_shapes_no_page(built, tmp_path):
    shown = {}
    for name in ("bare", "full"):
        with copy_of(built, name, tmp_path) as server:
            http, sent = server.http(), list(pages(server.open_routes, built))
            http.post(f"{ROOT}/sign-in", data={"key": built.keys["admin"]})
            form = {"token": re.search(r'name="token" value="(\w+)"', http.get(f"{ROOT}/new-note").text)[1]}
            replies = [
                http.request(
                    one.method, one.path, params=one.query, data=form if one.method == "POST" else None
                )
                for one in sent
            ]
            shown[name] = [
                line for reply in replies for line in SIZES_AGES_AND_SCORES.sub("", reply.text).splitlines()
            ]
            lost = built.rows - server.rows()

    difference = "\n".join(unified_diff(shown["bare"], shown["full"], n=1, lineterm=""))
    assert not difference, difference
    assert any("Frankfurt" in line for line in shown["full"])
    assert [row for row in lost if row[1] not in RENEWED] == []


def test_its_keepers_do_see_what_is_marked(built, tmp_path):
    with copy_of(built, "full", tmp_path) as server:
        http = server.http(built.keys["alice"])
        shown = {probe.name for probe in probes(built)[:63] if MARK in send(http, probe).text}

    reads = ("search", "brief", "notes", "tasks", "sessions", "last", "code_map", "show_dream")
    assert {f"/v1/{name}" for name in reads} <= shown
