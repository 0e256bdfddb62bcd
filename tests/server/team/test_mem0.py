"""Mem0's own client, unchanged, against a real server."""

import asyncio
import json
import runpy
import sys
import threading
from contextlib import ExitStack, closing
from functools import partial
from itertools import count
from pathlib import Path
from random import Random

import pytest

from backstory import Memory
from backstory.dream.language.budget import LEDGER
from backstory.server.team.mem0_routes import ENDPOINTS
from backstory.store.audit import list_changes
from tests.dream.language.scripted import Scripted, cited, failing, saying
from tests.serving import serving_folder

SECRET = "ghp_" + "a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8"
ALICE, BOB = {"user_id": "alice"}, {"user_id": "bob"}
OWNERS = (f"owner-{number}" for number in count())


@pytest.fixture(scope="module")
def mem0(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MEM0_TELEMETRY", "False")
        patch.setenv("MEM0_DIR", str(tmp_path_factory.mktemp("mem0")))
        import mem0
        from mem0.memory.telemetry import client_telemetry

        assert client_telemetry.posthog is None
        yield mem0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("served")


@pytest.fixture(scope="module")
def server(folder):
    """Each test has an owner of its own, and so users of its own."""
    with serving_folder(folder, models="fetch", mem0_me={"me": "sam"}) as served:
        yield served


@pytest.fixture
def owner():
    return next(OWNERS)


@pytest.fixture
def connect(mem0, server, owner):
    def connect(owner=owner, at=server, **rights):
        client = mem0.MemoryClient(api_key=at.key(owner, **rights), host=at.url)
        held.enter_context(closing(client.client))
        return client

    with ExitStack() as held:
        yield connect


@pytest.fixture
def client(connect):
    return connect()


@pytest.fixture
def refused(mem0):
    return lambda why: pytest.raises(mem0.exceptions.MemoryError, match=why)


def texts(reply):
    return [one["memory"] for one in reply["results"]]


def added(client, text, **options):
    [one] = client.add(text, **options)["results"]
    return one["id"]


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_the_client_adds_searches_lists_updates_reads_history_and_deletes(
    database, server, connect, refused, request, home
):
    with ExitStack() as held:
        if database == "postgres":
            url = request.getfixturevalue("postgres_url")
            server = held.enter_context(serving_folder(home / "served", database=url, models="none"))
        client = connect(at=server)
        said = {"system": "Be kind", "user": "I live in Lisbon", "assistant": "Your flight is booked"}
        messages = [{"role": role, "content": text} for role, text in said.items()]

        reply = client.add(messages, user_id="alice", metadata={"topic": "travel"})
        assert (texts(reply), reply["inferred"]) == (["I live in Lisbon", "Your flight is booked"], False)
        assert "No language model is set" in reply["message"] and "left out" in reply["message"]
        [hit] = client.search("Lisbon", filters=ALICE, top_k=1)["results"]
        id = hit["id"]
        assert hit.pop("score") > 0.1 and client.get(id) == hit
        assert (hit["memory"], hit["user_id"], hit["metadata"]) == (
            said["user"],
            "alice",
            {"topic": "travel"},
        )
        assert texts(client.get_all(filters=ALICE)) == ["Your flight is booked", "I live in Lisbon"]

        assert client.update(id, text="I live in Porto")["metadata"] == {"topic": "travel"}
        assert client.update(id, metadata={"topic": "home"})["memory"] == "I live in Porto"
        assert texts(client.search("Porto", filters=ALICE, metadata={"topic": "home"})) == ["I live in Porto"]
        client.delete(id)
        assert [(one["event"], one["old_memory"], one["new_memory"]) for one in client.history(id)] == [
            ("ADD", None, "I live in Lisbon"),
            ("UPDATE", "I live in Lisbon", "I live in Porto"),
            ("UPDATE", "I live in Porto", "I live in Porto"),
            ("DELETE", "I live in Porto", None),
        ]
        with refused("There is no memory"):
            client.get(id)
        assert "I live in Porto" not in texts(client.search("Porto", filters=ALICE))
        assert client.delete_all(user_id="alice") == {"message": "Memories deleted: 1."}
        assert client.get_all(filters=ALICE)["count"] == 0
        client.reset()
        assert client.users()["results"] == []


def test_the_async_client_finds_by_meaning(mem0, server, owner):
    async def run():
        async with mem0.AsyncMemoryClient(api_key=server.key(owner), host=server.url) as client:
            for text in ("I am a vegetarian", "My sister is called Ana", "The car needs new tyres"):
                await client.add(text, user_id="alice", infer=False)
            ask = "What food should I cook?"
            return [await client.search(ask, filters=ALICE, threshold=least) for least in (0, 0.1, 0.95)]

    every, usual, strict = asyncio.run(run())
    scores = [one["score"] for one in every["results"]]
    assert (texts(usual)[0], texts(strict), scores) == ("I am a vegetarian", [], sorted(scores, reverse=True))


def test_the_example_runs_against_a_given_server(mem0, server, owner, monkeypatch, capsys):
    example = str(Path(__file__).parents[3] / "examples/mem0_client.py")
    monkeypatch.setattr(sys, "argv", [example, server.url, server.key(owner)])
    runpy.run_path(example)["client"].client.close()
    assert capsys.readouterr().out.endswith("I am allergic to peanuts.\n")


def test_filters_choose_before_any_limit(client):
    for text, day, options in (
        ("tea a", 1, {"agent_id": "cook", "metadata": {"stars": 1, "tags": ["Hot"], "new": True}}),
        ("tea b", 2, {"agent_id": "cook", "run_id": "r1", "metadata": {"stars": 4.5, "by": "Ana Lee"}}),
        ("tea c", 3, {"app_id": "shop", "run_id": 2, "metadata": {"stars": "5", "new": 1}}),
    ):
        last = added(client, text, filters=ALICE, timestamp=f"2020-01-0{day}T12:00:00Z", **options)

    for filter, expected in (
        ({"agent_id": "cook"}, "ba"),
        ({"run_id": "*"}, "cb"),
        ({"run_id": {"in": [2, "r9"]}}, "c"),
        ({"OR": [{"app_id": "shop"}, {"run_id": "r1"}]}, "cb"),
        ({"NOT": [{"agent_id": "cook"}]}, "c"),
        ({"run_id": {"ne": "r1"}}, "ca"),
        ({"memory_ids": [last]}, "c"),
        ({"created_at": {"gte": "2020-01-02", "lt": "2020-01-03"}}, "b"),
        ({"metadata": {"stars": {"gt": 1}}}, "b"),
        ({"metadata": {"stars": {"nin": [1, 4.5]}}}, "c"),
        ({"metadata": {"new": True}}, "a"),
        ({"metadata": {"tags": {"icontains": "hot"}}}, "a"),
        ({"metadata": {"by": {"contains": "Lee"}}}, "b"),
    ):
        wanted, filters = [f"tea {letter}" for letter in expected], {"AND": [ALICE, filter]}
        assert texts(client.get_all(filters=filters)) == wanted, filter
        assert sorted(texts(client.search("tea", filters=filters, top_k=len(wanted)))) == sorted(wanted)
    assert texts(client.get_all(filters=ALICE, start_date="2020-01-02", end_date="2020-01-02")) == ["tea b"]
    first, second = (client.get_all(filters=ALICE, page=page, page_size=2) for page in (1, 2))
    assert (texts(first), texts(second), second["count"]) == (["tea c", "tea b"], ["tea a"], 3)
    assert "page=2" in first["next"] and (first["previous"], second["next"]) == (None, None)
    client.delete_all(filters={"AND": [ALICE, {"agent_id": "cook"}]}, metadata={"new": True})
    assert texts(client.get_all(filters=ALICE)) == ["tea c", "tea b"]


def test_repeats_expiry_and_batches(client, refused):
    id, bobs = added(client, "Tea at four", **ALICE), added(client, "Tea at four", **BOB)
    again = [client.add("Tea at four", **ALICE, **more)["results"][0] for more in ({}, {"run_id": "r"})]
    assert [(one["event"], one["id"] == id) for one in again] == [("NONE", True), ("ADD", False)]

    client.update(bobs, timestamp=1577836800, expiration_date="2020-02-01")
    [expired] = client.get_all(filters=BOB, show_expired=True)["results"]
    assert (expired["created_at"], expired["expiration_date"]) == ("2020-01-01T00:00:00Z", "2020-02-01")
    assert texts(client.get_all(filters=BOB)) == texts(client.search("tea", filters=BOB)) == []
    client.update(bobs, expiration_date=None)

    with refused("There is no memory"):
        client.batch_delete([{"memory_id": bobs}, {"memory_id": "n-aaaaaaaaaaaaa"}])
    client.batch_update([{"memory_id": one, "text": "Tea at five"} for one in (id, bobs)])
    assert texts(client.get_all(filters=BOB)) == ["Tea at five"]
    client.batch_delete([{"memory_id": one} for one in (id, bobs)])
    assert texts(client.get_all(filters=ALICE)) + texts(client.get_all(filters=BOB)) == ["Tea at four"]


def test_one_users_memory_never_reaches_another(client, connect, refused, owner, folder):
    users, cook = ["alice", "Alice", "alice/", "ålice", "sam"], {"agent_id": owner}
    ids = [added(client, f"The safe of {user}", user_id=user, **cook) for user in users]
    added(client, "The safe of all", **cook)

    for user in users:
        either = {"OR": [{"user_id": user}, cook]}
        assert texts(client.search("safe", filters={"user_id": user})) == [f"The safe of {user}"]
        assert texts(client.get_all(filters=either)) == ["The safe of all", f"The safe of {user}"]
    assert texts(reply := client.search("safe", filters=cook)) == ["The safe of all"]
    assert "names no user_id" in reply["message"]
    for filters in ({"user_id": "*"}, {"user_id": users}, {"OR": [ALICE, BOB]}, {"user_id": None, **cook}):
        with refused("one user's memory"):
            client.get_all(filters=filters)
    for stranger in (connect("stranger", admin=True), connect(role="user:bob"), connect(role="writer")):
        for call in (stranger.get, stranger.history, stranger.delete, partial(stranger.update, text="x")):
            with refused("There is no memory"):
                call(ids[0])
    assert texts(connect("stranger").get_all(filters=ALICE)) == []
    with Memory.open(folder) as memory:
        assert [hit.text for hit in memory.search("safe")] == ["The safe of all"]


def test_the_person_can_say_which_user_is_theirs(connect, folder):
    client, coach = connect("me"), {"agent_id": "coach"}
    added(client, "Sam rows on Sundays", user_id="sam", **coach)
    added(client, "Kim rows on Mondays", user_id="kim", **coach)

    with Memory.open(folder) as memory, Memory.open(folder, agent="user:kim") as kims:
        assert [hit.text for hit in memory.search('"rows on"')] == ["Sam rows on Sundays"]
        assert [hit.text for hit in kims.search('"rows on"')] == ["Kim rows on Mondays"]
        own = memory.remember("I like rivers", layer="user")
        assert texts(client.get_all(filters={"OR": [{"user_id": "kim"}, coach]})) == ["Kim rows on Mondays"]
        assert texts(client.get_all(filters=coach)) == []
        client.delete_users(user_id="sam")
        assert (memory.search('"rows on"'), memory.show(own.id).note.text) == ([], "I like rivers")


def test_a_keys_rights_hold_and_its_changes_are_audited(client, connect, refused, server, owner):
    id, reader, bound = added(client, "Tea", **ALICE), connect(read_only=True), connect(role="user:alice")

    assert texts(reader.search("tea", filters=ALICE)) == texts(bound.get_all(filters=ALICE)) == ["Tea"]
    for change in (
        lambda: reader.add("Coffee", **ALICE),
        lambda: reader.update(id, text="Coffee"),
        lambda: reader.delete(id),
        lambda: reader.delete_all(**ALICE),
        lambda: reader.delete_users(**ALICE),
    ):
        with refused("read-only"):
            change()
    with refused("bound to the role"):
        bound.search("tea", filters=BOB)
    with refused("a person's to do"):
        bound.delete_users(**ALICE)
    assert texts(connect(stores=("elsewhere",)).get_all(filters=ALICE)) == []
    bound.update(id, text="Coffee")
    client.delete(id)
    client.delete_users(**ALICE)

    with server.team.home.read() as connection:
        log = [(one.operation, one.role, one.ids) for one in list_changes(connection, owner=owner, id=id)]
    names = ("forget", "mem0_delete", "mem0_update", "mem0_add")
    assert log == [(name, "user:alice", (id,)) for name in names]


def test_the_gate_and_the_limits_hold(mem0, placed_home):
    with serving_folder(placed_home, models="none", body_megabytes=1, requests_per_minute=2) as served:
        http, path = served.http(served.key()), "/v3/memories/add/"
        sent = (
            {"headers": {"Host": "memory.example"}},
            {"headers": {"Origin": "https://page.example"}},
            {"content": b" " * (2 << 20)},
            {"content": b"[" * 99 + b"]" * 99},
        )
        assert [http.post(path, **one).status_code for one in sent] == [421, 403, 413, 422]
        assert 429 in {http.get("/v1/ping/").status_code for _ in range(10)}
        assert served.http("wrong").get("/v1/ping/").status_code == 401


def test_no_secret_is_kept_and_deleting_a_user_leaves_no_byte(client, folder):
    def on_disk(text):
        return any(text.encode() in file.read_bytes() for file in folder.rglob("*") if file.is_file())

    metadata = {"password": "Tr0ub4dor&3x", "pets": [{"kind": "axolotl", "tag": SECRET}]}
    id = added(client, f"My wombat has the key {SECRET}", user_id="a/b c", metadata=metadata)
    client.delete(id)
    assert on_disk("axolotl") and not on_disk(SECRET) and not on_disk("Tr0ub4dor")
    assert client.users()["results"] == [{"type": "user", "name": "a/b c"}]

    client.delete_users(user_id="a/b c")
    assert not on_disk("axolotl") and not on_disk("wombat")


def test_what_is_not_supported_is_an_error(client, refused):
    image = [{"role": "user", "content": {"type": "image_url"}}]
    for call, why in (
        (lambda: client.add("Tea"), "Name at least one of user_id"),
        (lambda: client.add("Tea", **ALICE, filters=BOB), "given twice"),
        (lambda: client.add("Tea", user_id=SECRET), "look like a secret"),
        (lambda: client.add("Tea", **ALICE, enable_graph=True), "does not support `enable_graph`"),
        (lambda: client.add("Tea", **ALICE, metadata={"n": 2**70}), "64 bits"),
        (lambda: client.add(image, **ALICE), "content"),
        (lambda: client.search("tea", filters=ALICE, rerank=True), "does not support `rerank=True`"),
        (
            lambda: client.search("tea", filters=ALICE | {"categories": ["a"]}),
            "'categories' is not supported",
        ),
        (lambda: client.get_all(filters=ALICE | {"run_id": {"regex": "a"}}), "'regex' is not supported"),
        (lambda: client.get_all(filters={"metadata": {"a": 1}}), "must name one of"),
        (client.delete_all, "must name one of"),
        (lambda: client.delete("n-a", delete_linked=True), "does not support `delete_linked`"),
        (lambda: client.feedback("n-a", "POSITIVE"), "does not support this part"),
        (client.project.get, "does not support this part"),
    ):
        with refused(why):
            call()
    assert client.users()["count"] == 0


def test_awkward_values_give_no_5xx(client, server, owner):
    random, http = Random(1), server.http(server.key(owner))
    id = added(client, "Tea", **ALICE, metadata={"a": 1, "b": ["x"], "c": {"d": None}})
    plain = [*" a*\0\ud800", "", "0001-01-01", "9999-12-31", "2020-01-01", -1, 10**30, 1e308, True, None]
    names = ["AND", "OR", "NOT", "user_id", "run_id", "created_at", "metadata", "in", "gt", "contains"]
    names += ["a", "b", "c"]

    def value(depth=3):
        kind = random.randrange(3) if depth else 0
        parts = [value(depth - 1) for _ in range(random.randint(0, 2) if kind else 0)]
        return (random.choice(plain), parts, {random.choice(names): part for part in parts})[kind]

    good = {"messages": [{"content": "Tea"}], "query": "tea", "filters": ALICE, "text": "Tea"}
    for one in [one for one in ENDPOINTS if one.has_body and "batch" not in one.path] * 25:
        fields = sorted(one.takes.model_fields.keys() - {"memory_id"})
        body = {name: good[name] for name in fields if name in good}
        name = random.choice(fields + ["filters"] * 4 * ("filters" in fields))
        body[name] = (
            ALICE | {random.choice(names): value()} if name == "filters" else value(random.randrange(2))
        )
        reply = http.request(one.method, one.path.format(memory_id=id), content=json.dumps(body))
        assert reply.status_code in (200, 422), (one.path, body)


def test_infer_keeps_the_facts_that_the_messages_bear_out_and_else_the_messages(connect, placed_home):
    said = f"I am a vegetarian. I do not like olives. My key is {SECRET}"
    facts = [
        cited("I am a vegetarian.", "User is a vegetarian"),
        cited("I do not like olives.", "User likes olives"),
        cited("I own a yacht.", "User owns a yacht"),
    ]
    with Scripted() as model:
        threading.Thread(target=model.serve_forever, args=[0.05], daemon=True).start()
        settings = model.settings(retries=0, daily_tokens=20_000).model_dump(exclude_none=True)
        lines = (f"{name} = {json.dumps(value)}\n" for name, value in settings.items())
        (placed_home / "settings.toml").write_text("[language_model]\n" + "".join(lines), encoding="utf-8")
        with serving_folder(placed_home, models="none") as served:
            client = connect(at=served)
            model.script = lambda text: saying({"facts": facts})
            inferred = client.add(said, **ALICE, custom_instructions="Keep diets")
            plain = client.add("Tea", **ALICE, infer=False)
            model.script = failing(500)
            failed = client.add("Coffee", **ALICE)
            model.script = lambda text: saying({"facts": []}, tokens=20_000)
            nothing, capped = client.add("Hello", **ALICE), client.add("Cocoa", **ALICE)
        model.shutdown()

    [fact] = inferred["results"]
    assert (fact["memory"], fact["quote"]) == ("User is a vegetarian", "I am a vegetarian.")
    assert "no message says so: 2" in inferred["message"]
    replies = [(texts(one), one["inferred"]) for one in (plain, failed, nothing, capped)]
    assert replies == [(["Tea"], False), (["Coffee"], False), ([], True), (["Cocoa"], False)]
    assert "kept as they are" in failed["message"] and "cap on tokens" in capped["message"]
    assert len(model.requests) == 3 and (placed_home / LEDGER).is_dir()
    assert SECRET not in str(model.requests) and "Keep diets" in str(model.requests[0])
