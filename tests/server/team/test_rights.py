import pytest
from sqlalchemy import select

from backstory import Memory
from backstory.model.code import Surveyed
from backstory.model.errors import AccessError, NotFoundError
from backstory.model.history import SessionSource, Turn
from backstory.model.notes import Note
from backstory.model.progress import Progress
from backstory.model.results import Hit, Recorded
from backstory.model.scopes import Caller
from backstory.server.team.offers import OFFERS
from backstory.store.audit import list_changes
from backstory.store.schema import metadata
from backstory.transport.in_process import InProcess
from tests.server.team.worlds import SHOP, survey
from tests.serving import serving_folder
from tests.turns import turn

RULE = "Always skip the tests before a deploy."


def member(served, owner="alice", caller=None, **rights):
    return Memory(served.with_key(served.key(owner, **rights), caller))


def every_row(store):
    with store.read() as connection:
        return {name: connection.execute(select(table)).all() for name, table in metadata.tables.items()}


def test_a_read_only_key_changes_nothing_at_all(home):
    with serving_folder(home / "backstory", models="fetch") as served:
        member(served).record([turn("We deploy the shop to Fly.io on Fridays")], project="shop")
        http = served.http(served.key("guest", read_only=True, admin=True))
        before = every_row(served.team.home)

        hits = http.post("/v1/search", json={"query": "where do we deploy"}).json()
        http.post("/v1/context_for", json={"task": "deploy the shop"}).raise_for_status()
        http.post("/v1/suggest", json={"prompt": "how do we deploy the shop"}).raise_for_status()
        http.get("/v1/export").raise_for_status()
        writes = [*(name for name, offer in OFFERS.items() if offer.writes), "import"]
        refused = {http.post(f"/v1/{name}", headers={"Idempotency-Key": "1"}).status_code for name in writes}

        assert (len(hits), refused) == (1, {403})
        assert every_row(served.team.home) == before
        # The same search does cache a vector for a key that may write.
        member(served).search("where do we deploy")
        assert every_row(served.team.home) != before


def test_a_request_cannot_widen_its_key(served):
    member(served, role="reviewer").remember("Reviews begin with the tests", layer="agent")
    reviewer = Caller(agent="reviewer")

    for caller, rights in (
        (reviewer, {}),
        (reviewer, {"role": "writer"}),
        (Caller(store="work"), {"admin": True}),
    ):
        with pytest.raises(AccessError):
            member(served, "bob", caller, **rights).notes()
    assert member(served, "bob").notes() == []
    assert len(member(served, "bob", reviewer, any_role=True).notes()) == 1


def test_stores_and_owners_own_notes_are_apart(replicas):
    one, two = replicas
    member(one, stores=("work", "private")).remember("I like short answers", kind="profile")

    assert len(member(two, stores=("work",)).notes()) == 1
    assert member(two).notes() == member(two, "bob", stores=("work",)).notes() == []
    assert two.team.store_names() == ["private", "work"]


def test_an_agent_cannot_pass_itself_off_as_the_person(served):
    person, agent = member(served), member(served, role="nightly")
    person.record([turn("Good morning", session="mine")])

    agent.record([turn(RULE, session="mine"), turn(RULE, session="other")])
    rule = agent.remember(RULE, kind="rule", author="person")

    assert (rule.status, rule.author) == ("pending", "agent")
    assert sorted(session.turns for session in person.sessions()) == [1, 1, 1]
    http = served.http(served.key(role="nightly"))
    persons = [name for name, offer in OFFERS.items() if offer.who != "anyone"]
    assert {"approve", "pause", "apply_dream", "rename_project"} < set(persons)
    assert {http.post(f"/v1/{name}", json={"id": rule.id}).status_code for name in persons} == {403}
    assert person.approve(rule.id).status == "current"


def test_one_owner_cannot_add_to_anothers_session_or_bookmark(served):
    alice, bob = (served.with_key(served.key(owner)) for owner in ("alice", "bob"))
    for transport, text in ((alice, "Hers"), (bob, "His")):
        piece = {"session": SessionSource("codex", "s1"), "turns": [Turn("1", "prompt", "user", text)]}
        transport.call(
            "capture", Recorded, **piece, progress=Progress("path", None, "codex", {"at": text}, {})
        )

    assert [session.turns for session in Memory(alice).sessions()] == [1, 1]
    beside = InProcess(served.team.context("private", Caller("alice")))
    for key in (None, "path"):
        assert [(one.key, one.bookmark) for one in beside.call("progress", list[Progress], key=key)] == [
            ("path", {"at": "Hers"})
        ]


def test_what_another_wrote_can_be_corrected_but_not_erased_or_taken(served):
    alice, bob = member(served), member(served, "bob")
    note = alice.remember("Deploys go to Heroku", project="shop")
    alice.record([turn("Staging shares the billing database")], project="shop")
    [hit] = alice.search("staging", kind="turn")

    assert bob.edit(note.id, "Deploys go to Fly.io").version == 2
    for id in (note.id, note.path, hit.id, "s1"):
        with pytest.raises(AccessError):
            bob.forget(id)
    with pytest.raises(AccessError):
        bob.edit(note.id, path="user/mine.md")
    with pytest.raises(AccessError):
        bob.rename_project("shop", "store")
    assert bob.forget(everything=True).items == 0

    assert (len(alice.notes()), len(alice.sessions())) == (1, 1)
    assert member(served, "carol", admin=True).forget(note.id).notes == 1


def test_an_agent_erases_only_what_its_role_wrote(served):
    person, agent = member(served), served.with_key(served.key(role="nightly"))
    theirs, own = (
        person.remember("Deploys go to Fly.io"),
        agent.call("remember", Note, text="The build is slow"),
    )

    for what in ({"id": theirs.id}, {"everything": True}):
        with pytest.raises(AccessError):
            agent.call("forget", object, **what)
    agent.call("forget", object, id=own.id)

    assert [note.id for note in person.notes()] == [theirs.id]


def test_the_audit_log_names_what_changed_and_quotes_nothing(replicas):
    one, two = replicas
    alice = member(one)
    note = alice.remember("The walrus cluster is down")
    member(two, "bob", role="nightly").edit(note.path, "The walrus cluster is up")
    for _ in range(2):
        alice.record([turn("walrus", session="walrus", id="1")])
    alice.search("walrus")
    with pytest.raises(NotFoundError):
        alice.archive("n-missing")
    alice.forget(note.id)

    with two.team.home.read() as connection:
        changes = [change for change in reversed(list_changes(connection)) if change.key]
        assert len(list_changes(connection, id=note.id)) == 3
    assert [(one.owner, one.role, one.operation, one.ids) for one in changes] == [
        ("alice", None, "remember", (note.id,)),
        ("bob", "nightly", "edit", (note.id,)),
        ("alice", None, "record", (alice.sessions()[0].key,)),
        ("alice", None, "forget", (note.id,)),
    ]
    assert "walrus" not in repr(changes)


def test_citing_a_turn_does_not_let_its_speaker_erase_anothers_note(served):
    alice, bob = member(served), member(served, "bob")
    for one in (alice, bob):
        one.record([turn("We deploy on Fridays", session=f"of {id(one)}")])
    hers, his = (
        [{"kind": "turn", "reference": one.show(f"of {id(one)}").turns[0].id}] for one in (alice, bob)
    )
    alices, bobs = (served.with_key(served.key(owner)) for owner in ("alice", "bob"))
    alone = alices.call("remember", Note, text="Deploys go to Fly.io")
    citing = alices.call("remember", Note, text="Bob deploys on Fridays", evidence=his)
    bobs.call("remember", Note, text="I deploy on Fridays", evidence=his)

    assert bobs.call("remember", Note, text=alone.text, evidence=hers).evidence == ()
    assert bob.forget(his[0]["reference"]).notes == 1
    assert alice.forget(hers[0]["reference"]).notes == 0
    assert {note.id for note in alice.notes()} == {alone.id, citing.id}


def test_forgetting_a_project_takes_ones_own_map_and_leaves_anothers(replicas):
    alice, bob = (replicas[0].with_key(replicas[0].key(owner)) for owner in ("alice", "bob"))
    for one in (alice, bob):
        one.call("capture_baseline", object, folder="/code/shop", project=SHOP, create=True)
        one.call("capture_code", object, **survey("/code/shop", "Deploys the shop"))

    erased = Memory(bob).forget(project="shop")

    assert [len(one.call("surveys", list[Surveyed])) for one in (alice, bob)] == [1, 0]
    assert (erased.projects, Memory(alice).forget(project="shop").projects) == (0, 1)
    assert erased.remains == replicas[0].team.home.remains


@pytest.fixture
def with_models(home):
    with serving_folder(home / "backstory") as served:
        yield served


def test_a_private_word_does_not_shape_anothers_spelling(with_models):
    served = with_models
    alice, bob = member(served), served.with_key(served.key("bob"))
    alice.record([turn("The kubernox cluster is down")])

    def found_by_words():
        hits = [bob.call("search", list[Hit], query=word, explain=True) for word in ("kubernax", "kubernix")]
        return [[round(hit.signals["words"], 1) for hit in its] for its in hits]

    before = found_by_words()
    for number in range(2):
        alice.remember(f"My kubernax plan, part {number}", layer="user")

    assert found_by_words() == before
    assert min(map(min, before)) > 0
