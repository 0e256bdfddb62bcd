from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from backstory import Memory
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Status
from backstory.model.scopes import Caller
from backstory.operations.change_sets import list_dreams
from backstory.server.team.chores import Chores
from backstory.server.team.telemetry import Telemetry
from backstory.store import jobs
from backstory.store.audit import list_changes


def run(served, chore):
    chores = Chores(served.team, Telemetry())
    chores.in_each_store(getattr(chores, chore))


def test_new_text_is_embedded_by_whichever_replica_gets_the_lease(replicas):
    one, two = replicas
    transport = one.with_key(one.key(stores=("work",)))
    turns = [Turn("1", "prompt", "user", "Staging shares the billing database")]
    transport.call("capture", object, session=SessionSource("codex", "s1"), turns=turns)
    store = one.team.context("work", Caller()).store
    with store.write() as connection:
        jobs.claim(connection, "embed", "a third", datetime.now(UTC), 600)

    run(two, "embed")
    assert transport.call("status", Status).unembedded == 1

    with store.write() as connection:
        jobs.release(connection, "embed", "a third")
    run(two, "embed")
    assert transport.call("status", Status).unembedded == 0


def test_a_store_is_dreamed_once_a_day_among_the_replicas(replicas):
    one, two = replicas
    agent = Memory(one.with_key(one.key(stores=("work",), role="nightly")))
    for text in ("Deploys of the shop go to Fly.io.", "deploys of the shop go to Fly.io"):
        agent.remember(text, project="shop")
    assert len(agent.notes()) == 2

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, [one, two, one, two], ["dream"] * 4))
    run(two, "dream")

    context = two.team.context("work", Caller())
    assert (len(list_dreams(context)), len(agent.notes())) == (1, 1)
    with context.store.read() as connection:
        [applied] = list_changes(connection, id="server")
    assert applied.operation == "apply_dream"
    assert applied.ids
