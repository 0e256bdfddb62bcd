import importlib
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory import AccessError, InputError, Memory, NotFoundError
from backstory.integrations._adapter import view_of
from backstory.integrations._states import States, step
from backstory.integrations.users import role_of
from backstory.model.notes import role_folder, slug
from backstory.model.states import under

NAME = st.text("aA/=.- é", min_size=1, max_size=3) | st.text(min_size=1)
NAMES = st.fixed_dictionaries({"user": NAME, "app": st.none() | NAME})


def said(memory, text):
    memory.record([{"id": "1", "session": "chat", "text": f"My pet is {text}", "time": "2020-01-01"}])
    return memory.remember(f"The pet is {text}")


def pets(memory):
    return {hit.text.split()[-1] for hit in memory.search("pet", limit=50)}


@settings(max_examples=60, derandomize=True, database=None, deadline=None)
@given(NAMES, NAMES)
def test_no_two_users_share_a_role_or_a_folder(one, other):
    assert (role_of(**one) == role_of(**other)) == (one == other)
    assert (role_folder(role_of(**one)) == role_folder(role_of(**other))) == (one == other)
    assert slug(role_folder(role_of(**one))) == role_folder(role_of(**one))


def test_a_plain_name_stays_readable():
    assert [role_of("Ann_1"), role_of("a@b.org", app="shop")] == ["user:Ann_1", "user:shop/a@b.org"]


@pytest.mark.backends("sqlite", "postgres", "http")
def test_each_sees_only_what_is_theirs(opened):
    ann, other, me = (view_of(opened, name, me="boss") for name in ("ann", "Ann", "boss"))
    for memory, pet in ((opened, "commondog"), (ann, "anncat"), (other, "otherfish"), (me, "myowl")):
        said(memory, pet)
    opened.remember("The pet is profilefrog", kind="profile")

    assert (pets(ann), pets(other)) == ({"anncat"}, {"otherfish"})
    assert pets(view_of(opened, "ann", shared=True)) == {"anncat", "commondog"}
    assert pets(opened) == pets(me) == {"commondog", "myowl", "profilefrog"}
    assert [session.turns for session in ann.sessions()] == [1]
    assert "anncat" in ann.brief()
    assert not any(pet in ann.brief() for pet in ("commondog", "otherfish", "myowl", "profilefrog"))


def test_an_apps_missing_user_is_not_taken_for_the_owner(opened):
    with pytest.raises(InputError, match="must be a string"):
        view_of(opened, None, app="shop")


def test_a_user_changes_nothing_that_is_shared(opened):
    note, ann = said(opened, "commondog"), view_of(opened, "ann", shared=True)
    for change in (
        lambda: ann.edit(note.id, "Mine"),
        lambda: ann.remember("Mine", supersedes=note.id),
        lambda: ann.forget(note.id),
    ):
        with pytest.raises(NotFoundError):
            change()
    for place in ({"layer": "shared"}, {"path": "shared/a.md"}, {"kind": "theme"}):
        with pytest.raises(InputError, match="theirs alone"):
            ann.remember("Mine", **place)
    with pytest.raises(NotFoundError):
        view_of(opened, "bob", shared=True).wrap_up(done=["Mine"], session="chat")
    ann.wrap_up(done=["Fed the pet anncat"], learned=["The pet anncat bites"])
    assert "anncat" not in str(opened.search("pet anncat"))


def test_forgetting_a_user_leaves_everybody_else(opened):
    ann, bob = view_of(opened, "ann"), view_of(opened, "bob")
    said(ann, "anncat")
    erased = ann.forget(everything=True)
    said(bob, "bobfish")
    assert (erased.notes, erased.turns, pets(ann), len(bob.sessions())) == (1, 1, set(), 1)


def test_a_user_whose_id_is_hashed_can_be_found_and_erased(opened):
    said(view_of(opened, "auth0|42", app="shop"), "anncat")
    said(opened, "commondog")
    with Memory.open(agent=role_of("auth0|42", app="shop")) as hers:
        assert pets(hers) == {"anncat"}
        hers.forget(everything=True)
        assert (pets(hers), pets(opened)) == (set(), {"commondog"})


@pytest.mark.parametrize("user", ["", 7, None])
def test_an_id_that_is_no_text_names_no_role(user):
    with pytest.raises(InputError, match="must be a string"):
        role_of(user)


def test_a_dream_carries_no_users_words_to_another(opened):
    decided = [{"session": "s", "text": "We decided to use walrusdb because it is fast. Never use tabs."}]
    for name in ("ann", "boss"):
        view_of(opened, name, me="boss").record(decided)
    for memory in (opened, view_of(opened, "ann", shared=True)):
        memory.dream(apply=True)
    bob = view_of(opened, "bob", shared=True)
    assert (bob.notes(), bob.search("walrusdb"), bob.brief()) == ([], [], "")


@pytest.mark.backends("http")
def test_a_key_reaches_only_its_owners_users(transport):
    served = transport._served

    def as_user(key, user, **options):
        with Memory.open(served.url, key=key) as memory:
            return pets(view_of(memory, user, **options))

    with Memory.open(served.url, key=served.key("shop")) as shop:
        said(view_of(shop, "ann"), "anncat")
        said(view_of(shop, "boss", me="boss"), "myowl")
    hers = served.key("shop", role="user:ann")
    assert as_user(hers, "ann") == as_user(hers, None) == {"anncat"}
    assert as_user(served.key("rival"), "ann") == as_user(served.key("rival"), None) == set()
    for key, user, shared in (
        (hers, "bob", False),
        (hers, "ann", True),
        (served.key("shop", role="x"), "ann", False),
    ):
        with pytest.raises(AccessError):
            as_user(key, user, shared=shared)


@pytest.mark.backends("http")
def test_an_import_to_a_server_keeps_a_user_apart(transport, tmp_path):
    with Memory.open(tmp_path / "own") as own:
        said(view_of(own, "ann"), "anncat")
        States(view_of(own, "ann"), "kit").write("chat", [step("put", "a", b"1")])
        own.export(tmp_path / "all.jsonl")
    served = transport._served
    with Memory.open(served.url, key=served.key("shop")) as shop:
        shop.import_export(tmp_path / "all.jsonl")
        assert (pets(view_of(shop, "ann")), pets(shop)) == ({"anncat"}, set())
        assert States(view_of(shop, "ann"), "kit").read("chat", under("")) == [{"a": b"1"}]


@pytest.mark.parametrize(
    ("extra", "framework"),
    [("langgraph", "langgraph.checkpoint.base"), ("adk", "google.adk"), ("openai-agents", "agents")],
)
def test_a_missing_extra_says_what_to_install(extra, framework, monkeypatch):
    name = f"backstory.integrations.{extra.replace('-', '_')}"
    monkeypatch.setitem(sys.modules, framework, None)
    monkeypatch.delitem(sys.modules, name, raising=False)
    with pytest.raises(ImportError, match=rf"pip install .*{extra}`"):
        importlib.import_module(name)
