import asyncio
import json
import random

import pytest
from langgraph.store.base import GetOp, PutOp
from langgraph.store.memory import InMemoryStore

from backstory import InputError
from backstory.integrations._adapter import view_of
from backstory.integrations.langgraph import BackstoryStore

SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"
LABELS = ["a", "A", "a b", "con", "日本/語", "api_key"]
TEXTS = ["plain", 'two\nlines\tand "quotes" \\n', " \r\n ", "é"]
FILTERS = [None, {"n": 1}, {"n": {"$gte": 1, "$ne": 2}}, {"n": {"$lt": 2}}, {"deep": {"list": [1, "é"]}}]


def plain(items):
    return [(item.namespace, item.key, item.value) for item in items if item]


@pytest.mark.backends("postgres", "http")
def test_random_calls_give_what_the_reference_gives(opened):
    ours, theirs, chance = BackstoryStore(opened), InMemoryStore(), random.Random(8)
    namespaces = [tuple(chance.choices(LABELS[:2]) + chance.choices(LABELS, k=n % 3)) for n in range(6)]
    for _ in range(90):
        namespace, key = chance.choice(namespaces), chance.choice(["k", "K", "", "../x.md"])
        prefix, number = namespace[: chance.randrange(4)], chance.randrange(3)
        action = chance.choices(["put", "delete", "search", "namespaces"], [5, 2, 3, 1])[0]
        if action in ("put", "delete"):
            value = {"n": number, "deep": {"list": [number, chance.choice(TEXTS)]}, "none": None}
            ops = [PutOp(namespace, key, value if action == "put" else None), GetOp(namespace, key)]
            assert plain(ours.batch(ops)) == plain(theirs.batch(ops))
        elif action == "search":
            wanted = chance.choice(FILTERS)
            found, expected = (plain(its.search(prefix, filter=wanted, limit=99)) for its in (ours, theirs))
            # The order of namespaces is no part of the interface.
            assert sorted(found, key=lambda one: one[0]) == sorted(expected, key=lambda one: one[0])
            assert plain(ours.search(prefix, filter=wanted, offset=1, limit=2)) == found[1:3]
        else:
            held = InMemoryStore()  # the reference also lists the namespaces that were emptied, or only read
            held.batch(PutOp(*item) for item in plain(theirs.search((), limit=99)))
            options = {"prefix": chance.choice([prefix, ("*",)]), "suffix": namespace[-1:] * (number == 1)}
            options |= {"max_depth": chance.choice([None, 2]), "offset": number // 2, "limit": 4}
            assert ours.list_namespaces(**options) == held.list_namespaces(**options)


@pytest.mark.backends("http")
def test_a_search_goes_by_meaning_and_stays_in_its_namespace(off_the_loop):
    store = BackstoryStore(off_the_loop)
    facts = {"job": "Works as a plumber", "food": "Loves pizza and pasta", "pet": "Has a dog\nnamed Rex"}

    async def search(query, **options):
        return [item.key for item in await store.asearch(("ann",), query=query, **options)]

    async def run():
        await store.aput(("anna",), "hungry", {"text": "I am hungry. What should I eat for dinner?"})
        for key, text in facts.items():
            await store.aput(("ann", "facts"), key, {"text": text, "topic": key})
        assert await search("What should I eat for dinner?", limit=1) == ["food"]
        assert await search("puppy", limit=1) == ["pet"]
        assert await search("puppy", limit=1, filter={"topic": "job"}) == ["job"]
        await store.adelete(("ann", "facts"), "pet")
        assert sorted(await search("puppy")) == ["food", "job"]

    asyncio.run(run())
    assert json.loads(off_the_loop.search("plumber")[0].text) == {"text": facts["job"], "topic": "job"}


def test_an_item_is_a_note_that_a_person_can_correct_and_forget(opened):
    store = BackstoryStore(opened)
    store.put(("facts",), "home", {"text": "Lives in Oslo"})
    store.put(("facts",), "home", {"text": f"Lives in Bergen\n{SECRET}", "id": SECRET})
    [note] = opened.notes()
    assert note.version == 2 and SECRET not in note.text + str(store.get(("facts",), "home"))

    opened.edit(note.id, "Lives in Tromsø")
    assert store.get(("facts",), "home").value == {"text": "Lives in Tromsø"}
    opened.forget(note.id)
    assert store.get(("facts",), "home") is None


def test_a_dream_leaves_alike_items_alone(opened):
    store = BackstoryStore(opened)
    for user in ("ann", "bob"):
        store.put((user,), "plan", {"text": "Flies to Oslo tomorrow"})
    before = plain(store.search(()))

    opened.dream(apply=True)

    assert plain(store.search(())) == before and len(before) == 2


def test_users_in_a_namespace_are_kept_apart(opened):
    store = BackstoryStore(opened, users_in=("memories",))
    for namespace in (("memories", "ann"), ("memories", "bob"), ("docs",)):
        store.put(namespace, "pet", {"text": f"The pet of {namespace[-1]}"})

    for user, own in (("ann", "ann"), ("bob", "bob"), (None, "docs")):
        assert [hit.text for hit in view_of(opened, user).search("pet")] == [
            f'{{"text": "The pet of {own}"}}'
        ]
    assert [item.namespace for item in store.search(("memories", "ann"), query="bob")] == [
        ("memories", "ann")
    ]
    assert BackstoryStore(opened, user="ann").list_namespaces() == [("memories", "ann")]
    for across in (lambda: store.search(("memories",)), lambda: store.search(()), store.list_namespaces):
        with pytest.raises(InputError, match="every user's items"):
            across()


def test_what_is_not_supported_is_an_error(opened):
    store = BackstoryStore(opened)
    for wrong, why in (
        (lambda: store.search(("a",), filter={"n": {"$in": [1]}}), "not supported"),
        (lambda: store.search(("a",), filter={"n": {"$gt": "soon"}}), "compares numbers"),
        (lambda: store.search(("a",), limit=-1), "negative"),
        (lambda: store.put(("a",), "k", {}, index=False), "`index`"),
        (lambda: store.batch([PutOp(("a",), "k", {}), PutOp(("a",), "l", {}, ttl=5)]), "`ttl`"),
        (lambda: store.put(("a",), "k", {"when": object()}), "JSON object"),
        (lambda: store.put(("a",), "k", {"text": "long " * 30_000}), "100,000"),
        (lambda: store.put(("a",), SECRET, {}), "secret"),
        (lambda: store.put((SECRET,), "k", {}), "secret"),
    ):
        with pytest.raises(InputError, match=why):
            wrong()
    assert opened.notes() == []
