import asyncio
import operator
import pickle
import random
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.checkpoint.conformance import checkpointer_test, validate
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from backstory import ConflictError, InputError
from backstory.integrations._adapter import view_of
from backstory.integrations.langgraph import BackstorySaver
from tests.turns import bytes_on_disk

CHAT = {"configurable": {"thread_id": "chat"}}
SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"


def graph_of(saver, node=lambda state: {"messages": [AIMessage("Noted")]}, state=MessagesState):
    return StateGraph(state).add_node("node", node).add_edge(START, "node").compile(checkpointer=saver)


def say(graph, text, config=CHAT, **options):
    said = graph.invoke({"messages": [{"role": "user", "content": text}]}, config, **options)["messages"]
    return [one["content"] if isinstance(one, dict) else one.content for one in said]


def history(memory):
    return [(turn.speaker, turn.text) for turn in memory.show("chat").turns]


@pytest.mark.parametrize(
    "backend", ["sqlite", "http", pytest.param("postgres", marks=pytest.mark.thorough)], indirect=True
)
def test_the_conformance_suite_passes_without_blocking_the_loop(off_the_loop):
    @checkpointer_test(name="Backstory")
    async def saver():
        yield BackstorySaver(off_the_loop)

    report = asyncio.run(validate(saver))

    assert {name: result.failures for name, result in report.results.items() if not result.passed} == {}
    assert report.passed_all_base() and sum(result.tests_passed for result in report.results.values()) >= 81


@pytest.mark.backends("postgres")
def test_random_calls_give_what_the_reference_gives(opened):
    savers, chance, latest = (BackstorySaver(opened), InMemorySaver()), random.Random(8), {}

    def both(name, *arguments, **options):
        ours, theirs = (getattr(saver, name)(*arguments, **options) for saver in savers)
        if name == "list":  # the reference lists namespace by namespace
            ours, theirs = list(ours), sorted(theirs, key=lambda one: one.checkpoint["id"], reverse=True)
        assert ours == theirs, name

    for number in range(150):
        place = {"thread_id": chance.choice(["a", "A"]), "checkpoint_ns": chance.choice(["", "", "sub:1|é"])}
        made = latest.setdefault(tuple(place.values()), [])
        base = chance.choice(made[-3:]) if made else None
        at = {"configurable": place | ({"checkpoint_id": base["id"]} if base else {})}
        action = chance.choices(["put", "writes", "get", "list", "delta", "delete"], [8, 6, 4, 4, 2, 0.5])[0]
        if action == "put":
            new = dict.fromkeys(chance.sample("xyz", chance.randrange(3)), f"{number}.1")
            values = {
                name: chance.choice([None, b"\0\xff", [number], {"é": 1.5}]) for name in new if name < "z"
            }
            versions = (base["channel_versions"] if base else {}) | new
            made.append(empty_checkpoint() | {"id": f"{number:04}", "channel_versions": versions})
            both("put", at, made[-1] | {"channel_values": values}, {"step": number % 3}, new)
        elif action == "writes" and base:
            writes = [(chance.choice(["x", "z", "__error__"]), number) for _ in range(chance.randrange(3))]
            task = chance.choice("tu")
            both("put_writes", at, dict(writes).items(), task, {"t": "~2", "u": "~1"}[task])
        elif action == "get":
            both("get_tuple", chance.choice([at, {"configurable": place}]))
        elif action == "list":
            options = {"filter": chance.choice([None, {"step": 1}]), "before": chance.choice([None, at])}
            both("list", {"configurable": place}, limit=chance.choice([None, 0, 2]), **options)
            both("list", chance.choice([None, at, {"configurable": {"thread_id": "a"}}]), **options)
        elif action == "delta":
            both("get_delta_channel_history", config=at, channels=["x", "z"])
        elif action == "delete":
            both("delete_thread", place["thread_id"])
            latest = {key: its for key, its in latest.items() if key[0] != place["thread_id"]}


class Added(TypedDict):
    messages: Annotated[list, operator.add]


class Delta(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, writes: sum(writes, old), snapshot_frequency=5)]


@pytest.mark.parametrize("state", [MessagesState, Added, Delta])
def test_each_message_is_in_history_once_and_redacted(opened, state):
    for text in (f"Use {SECRET}", "Yes", "Yes"):
        said = say(graph_of(BackstorySaver(opened), state=state), text)

    assert said == [f"Use {SECRET}", "Noted", "Yes", "Noted", "Yes", "Noted"]
    [(_, first), *rest] = history(opened)
    assert first.startswith("Use ") and SECRET not in first
    assert rest == [("assistant", "Noted"), ("user", "Yes")] * 2 + [("assistant", "Noted")]


def test_a_step_reads_and_records_no_more_as_the_thread_grows(opened, monkeypatch):
    calls, call = [], opened._call
    monkeypatch.setattr(opened, "_call", lambda *its, **named: calls.append(named) or call(*its, **named))
    graph, costs = graph_of(BackstorySaver(opened)), []
    for number in range(5):
        calls.clear()
        say(graph, f"Message {number}", durability="exit")
        costs.append((len(calls), sum(len(one.get("messages", ())) for one in calls)))

    assert costs[1] == costs[4] and costs[4][1] == 2


def test_pruning_keeps_what_a_delta_channel_needs(off_the_loop):
    saver = BackstorySaver(off_the_loop)
    graph = graph_of(saver, state=Delta)
    for number in range(4):
        said = say(graph, f"Message {number}", CHAT | {"metadata": {"run_id": f"run{number}"}})
    with pytest.raises(InputError, match="delta channel"):
        saver.delete_for_runs(["run2"])
    with pytest.raises(InputError, match="no strategy"):
        saver.prune(["chat"], strategy="keep_first")

    saver.prune(["chat"])

    assert 1 < len(list(saver.list(CHAT))) < 12
    assert len(asyncio.run(graph.aget_state(CHAT)).values["messages"]) == len(said) == 8


def test_an_interrupted_subgraph_resumes_with_another_saver(opened):
    def build():
        inner = graph_of(None, lambda state: {"messages": [AIMessage(interrupt("Which?"))]})
        return graph_of(BackstorySaver(opened), inner)

    say(build(), "Choose")

    assert build().invoke(Command(resume="Blue"), CHAT)["messages"][-1].content == "Blue"
    assert history(opened) == [("user", "Choose"), ("assistant", "Blue")]


def test_a_deleted_thread_keeps_its_history_and_a_forgotten_one_starts_afresh(opened):
    saver = BackstorySaver(opened)
    graph = graph_of(saver)
    say(graph, "First")
    saver.delete_thread("chat")
    assert say(graph, "Second") == ["Second", "Noted"]
    assert len(history(opened)) == 4

    opened.forget("chat")

    assert say(graph, "Third") == ["Third", "Noted"]
    assert history(opened) == [("user", "Third"), ("assistant", "Noted")]


def test_a_run_cannot_write_back_a_thread_that_was_forgotten_under_it(opened):
    saver = BackstorySaver(opened)
    say(graph_of(saver), "My pet is a quokka")
    forgetting = graph_of(saver, lambda state: opened.forget("chat") and {"messages": [AIMessage("Gone")]})

    with pytest.raises(ConflictError, match="forgotten or deleted during this run"):
        say(forgetting, "Forget that", durability="exit")

    assert opened.sessions() == [] and b"quokka" not in bytes_on_disk()


def test_two_users_of_one_thread_id_stay_apart(opened):
    ann, bob = (BackstorySaver(opened, user=name) for name in ("ann", "bob"))
    say(graph_of(ann), "My pet is a quokka")

    assert (list(bob.list(None)), list(BackstorySaver(opened).list(None))) == ([], [])
    assert say(graph_of(bob), "Hello") == ["Hello", "Noted"]
    for name in ("ann", "bob", None):
        assert ("quokka" in str(view_of(opened, name).search("quokka"))) == (name == "ann")


def test_a_pickle_in_the_store_is_not_loaded(opened):
    class Pickling:
        def dumps_typed(self, value):
            return "pickle", pickle.dumps(value)

        def loads_typed(self, data):
            return pickle.loads(data[1])

    say(graph_of(BackstorySaver(opened, serde=Pickling())), "Hello")

    with pytest.raises(NotImplementedError, match="Unknown serialization type: pickle"):
        BackstorySaver(opened).get_tuple(CHAT)
