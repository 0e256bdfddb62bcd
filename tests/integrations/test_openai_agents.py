import asyncio
import random
from contextlib import closing

import pytest
from agents import Agent, Runner, SQLiteSession
from agents.testing import ScriptedModel, assistant_message

from backstory import InputError, Memory
from backstory.integrations._adapter import view_of
from backstory.integrations.openai_agents import BackstorySession

SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"
CALL = {"type": "function_call", "call_id": "1", "name": "look", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "1", "output": f"walrus \0 \ud800 {SECRET}"}


def asked(text):
    return {"role": "user", "content": text}


def answered(text):
    return {"id": "same", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


@pytest.mark.backends("postgres", "http")
def test_random_calls_give_what_the_reference_gives_without_blocking_the_loop(off_the_loop):
    chance, limits = random.Random(8), {"a": None, "A": {"limit": 3}}
    ours = {id: BackstorySession(id, off_the_loop, session_settings=its) for id, its in limits.items()}
    theirs = {id: SQLiteSession(id, session_settings=its) for id, its in limits.items()}

    async def run():
        for number in range(70):
            items = chance.choices(
                [asked(f"é {number}"), answered("Yes"), CALL, OUTPUT], k=chance.randrange(4)
            )
            calls = [("add_items", items), ("get_items", chance.choice([None, None, -1, 0, 2]))]
            [(name, *arguments)] = chance.choices([*calls, ("pop_item",), ("clear_session",)], [5, 5, 3, 0.6])
            id = chance.choice(list(limits))
            assert await getattr(ours[id], name)(*arguments) == await getattr(theirs[id], name)(*arguments)

    with closing(theirs["a"]), closing(theirs["A"]):
        asyncio.run(run())


def test_history_has_each_message_once_and_no_tools_output(opened):
    session = BackstorySession("chat", opened)

    async def run():
        await session.add_items([asked("Yes"), CALL, OUTPUT, answered(f"Use {SECRET}"), asked("Yes")])
        await session.add_items([await session.pop_item()])
        await session.clear_session()

    asyncio.run(run())
    turns = opened.show("chat").turns
    assert [turn.text[:4] for turn in turns] == ["Yes", "Use ", "Yes"] and SECRET not in str(turns)


def test_the_same_words_are_recorded_again_after_a_forgetting(opened):
    session = BackstorySession("chat", opened)
    for _ in range(2):
        asyncio.run(session.add_items([asked("Hello")]))
        assert opened.forget("chat").turns == 1
        assert asyncio.run(session.get_items()) == []


def test_two_connections_neither_lose_an_item_nor_pop_one_twice(opened):
    items = [asked(str(number)) for number in range(10)]

    async def run(*sessions):
        await asyncio.gather(*(sessions[n % 2].add_items([item]) for n, item in enumerate(items)))
        return await asyncio.gather(*(sessions[n % 2].pop_item() for n in range(11)))

    with Memory.open() as other:
        popped = asyncio.run(run(BackstorySession("chat", opened), BackstorySession("chat", other)))
    assert sorted(filter(None, popped), key=str) == items


def test_a_window_never_begins_with_a_tools_output(opened):
    session, model = (
        BackstorySession("chat", opened, session_settings={"limit": 2}),
        ScriptedModel([[assistant_message("Hi")]]),
    )
    asyncio.run(session.add_items([CALL, OUTPUT | {"output": "walrus"}, answered("Done")]))

    asyncio.run(Runner.run(Agent(name="helper", model=model), "Hello", session=session))

    assert "walrus" not in str(model.last_call.input) and "Done" in str(model.last_call.input)


def test_two_users_of_one_session_id_stay_apart(opened):
    ann, bob = (BackstorySession("chat", opened, user=name, shared=True) for name in ("ann", "bob"))
    asyncio.run(ann.add_items([asked("My pet is a quokka")]))

    assert asyncio.run(bob.get_items()) == []
    assert [len(view_of(opened, name, shared=True).search("pet")) for name in ("ann", "bob", None)] == [
        1,
        0,
        0,
    ]


def test_arguments_in_the_wrong_order_open_no_folder(opened, tmp_path):
    with pytest.raises(InputError, match="id comes first"):
        BackstorySession(opened, str(tmp_path / "chat"))
    assert not (tmp_path / "chat").exists()
