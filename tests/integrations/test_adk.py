import asyncio
import itertools
import random

import pytest
from google.adk.errors import StaleSessionError
from google.adk.events import Event, EventActions
from google.adk.memory.in_memory_memory_service import InMemoryMemoryService
from google.adk.memory.memory_entry import MemoryEntry
from google.adk.platform import time as platform_time
from google.adk.sessions.base_session_service import GetSessionConfig
from google.adk.sessions.sqlite_session_service import SqliteSessionService
from google.genai.types import Content, Part, UserContent

from backstory import InputError
from backstory.integrations.adk import BackstoryMemoryService, BackstorySessionService

SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"
ANN = {"app_name": "shop", "user_id": "ann"}


def said(text, **fields):
    return Event(author="user", content=UserContent(text), **fields)


async def found(service, query, **whose):
    reply = await service.search_memory(**ANN | whose, query=query)
    return [entry.content.parts[0].text for entry in reply.memories]


@pytest.mark.parametrize(
    "backend",
    ["sqlite", *(pytest.param(name, marks=pytest.mark.thorough) for name in ("postgres", "http"))],
    indirect=True,
)
def test_random_calls_give_what_the_reference_gives_without_blocking_the_loop(
    off_the_loop, tmp_path, monkeypatch
):
    services = BackstorySessionService(off_the_loop, me="me"), SqliteSessionService(str(tmp_path / "adk.db"))
    chance, held, outcomes, now = random.Random(3), [], set(), 0
    monkeypatch.setattr(platform_time, "get_time", lambda: now)

    async def both(name, each=None, **options):
        results = []
        for service, own in zip(services, each or ({}, {}), strict=True):
            try:
                results.append(await getattr(service, name)(**options, **own))
            except Exception as error:
                results.append(type(error))
        assert results[0] == results[1], name
        outcomes.add(results[0].__name__ if isinstance(results[0], type) else name)
        return results

    async def run():
        nonlocal now
        for number in range(130):
            now = 1_700_000_000.25 + number // 2
            user = {
                "app_name": chance.choice(["shop", "shop", "Shop"]),
                "user_id": chance.choice(["me", "é/"]),
            }
            place = user | {"session_id": chance.choice(["one", " one ", "user:state"])}
            keys = chance.sample(["a", "b", "user:a", "app:a", "temp:a"], chance.randrange(4))
            state = {key: chance.choice([None, number, {"deep": [1.5, SECRET]}]) for key in keys}
            action = chance.choices(["create", "get", "append", "list", "delete"], [3, 4, 7, 2, 1])[0]
            if action == "append" and held:
                sessions = chance.choice(held[-4:])
                event = said(f"Message {number}", timestamp=now, actions=EventActions(state_delta=state))
                event.partial = number % 9 == 0
                await both(
                    "append_event",
                    [{"session": one, "event": event.model_copy(deep=True)} for one in sessions],
                )
                assert sessions[0] == sessions[1]
            elif action == "list":
                await both("list_sessions", **user | chance.choice([{}, {"user_id": None}]))
                await both("get_user_state", **user)
            elif action == "delete":
                await both("delete_session", **place)
            else:
                recent = {
                    "num_recent_events": chance.choice([None, 0, 1]),
                    "after_timestamp": chance.choice([None, now - 9]),
                }
                options = {"config": GetSessionConfig(**recent)} if action == "get" else {"state": state}
                pair = await both("get_session" if action == "get" else "create_session", **place, **options)
                held.extend([pair] if hasattr(pair[0], "events") else [])
        for one, _ in {(pair[0].app_name, pair[0].user_id, pair[0].id): pair for pair in held}.values():
            await both("get_session", app_name=one.app_name, user_id=one.user_id, session_id=one.id)

    asyncio.run(run())
    assert outcomes >= {"append_event", "AlreadyExistsError", "StaleSessionError", "SessionNotFoundError"}


def test_random_searches_lead_with_what_the_reference_finds(opened):
    """The reference goes by words alone, so ours may add hits by meaning, from the same user's memory."""
    services, chance = (BackstoryMemoryService(opened), InMemoryMemoryService()), random.Random(5)
    things, compared = ["anvil", "basil", "canoe", "denim", "ferry", "gravel"], 0

    async def run():
        nonlocal compared
        for number in range(60):
            user = {"app_name": chance.choice(["shop", "desk"]), "user_id": chance.choice(["one", "One"])}
            mark, thing = "/".join(user.values()), chance.choice(things)
            if chance.random() < 0.6:
                events = [said(f"{mark} ordered {thing} {number}", invocation_id=str(number))]
                for service in services * chance.choice([1, 2]):
                    await service.add_events_to_memory(**user, events=events, session_id=str(number))
            else:
                ours, theirs = [await found(service, thing, **user) for service in services]
                assert sorted(ours[: len(theirs)]) == sorted(theirs)
                assert all(text.startswith(mark) for text in ours)
                compared += len(theirs)

    asyncio.run(run())
    assert compared > 10


def test_of_simultaneous_appends_to_one_reading_only_one_stands(opened):
    service = BackstorySessionService(opened)

    async def run():
        session = await service.create_session(**ANN, session_id="chat")
        later = session.last_update_time + 1
        appends = (
            service.append_event(session.model_copy(deep=True), said("Hi", timestamp=later)) for _ in range(4)
        )
        results = await asyncio.gather(*appends, return_exceptions=True)
        assert sum(isinstance(result, StaleSessionError) for result in results) == 3
        assert len((await service.get_session(**ANN, session_id="chat")).events) == 1

    asyncio.run(run())


@pytest.mark.backends("postgres", "http")
def test_a_message_is_remembered_once_and_stays_forgotten(off_the_loop):
    sessions, memories = (
        kind(off_the_loop, me="ann") for kind in (BackstorySessionService, BackstoryMemoryService)
    )
    thought = Event(
        author="helper", content=Content(role="model", parts=[Part(text="A pet walrus?", thought=True)])
    )

    async def run():
        session = await sessions.create_session(**ANN, session_id="chat")
        await sessions.append_events(session, [said(f"My pet is a quokka. {SECRET}"), thought])
        await memories.add_session_to_memory(session)
        [text] = await found(memories, "pet")
        assert text.startswith("My pet is a quokka.") and SECRET not in text
        assert (await asyncio.to_thread(off_the_loop.forget, "chat")).turns == 1

        await memories.add_session_to_memory(session)
        assert await sessions.get_session(**ANN, session_id="chat") is None
        assert await found(memories, "pet") == []
        assert (await sessions.create_session(**ANN, session_id="chat")).events == []

    asyncio.run(run())


@pytest.mark.backends("http")
def test_one_users_memory_never_reaches_another(off_the_loop):
    service = BackstoryMemoryService(off_the_loop, me="boss", shared=True)

    async def run():
        for user in ("ann", "boss"):
            whose = ANN | {"user_id": user}
            await service.add_events_to_memory(**whose, events=[said(f"The pet of {user} is a cat")])
            await service.add_memory(
                **whose, memories=[MemoryEntry(content=UserContent(f"{user} feeds a pet"))]
            )
        assert sorted(await found(service, "pet")) == ["The pet of ann is a cat", "ann feeds a pet"]
        assert (
            await found(service, "pet", user_id="bob") == await found(service, "pet", app_name="bank") == []
        )
        for entry, user in itertools.product(
            (await service.search_memory(**ANN, query="pet")).memories, ("bob", "ann")
        ):
            before = await found(service, "pet")
            await service.delete_memory(**ANN | {"user_id": user}, memory_id=entry.id)
            assert len(before) - len(await found(service, "pet")) == (user == "ann")

    asyncio.run(run())
    assert sorted(hit.text for hit in off_the_loop.search("pet")) == [
        "The pet of boss is a cat",
        "boss feeds a pet",
    ]


def test_what_is_not_supported_is_an_error(opened):
    service, note = BackstoryMemoryService(opened, me="ann"), MemoryEntry(content=UserContent("A fact"))
    picture = MemoryEntry(content=UserContent(Part.from_bytes(data=b"1", mime_type="image/png")))
    for call in (
        service.add_events_to_memory(**ANN, events=[said("Hello")], custom_metadata={"ttl": 5}),
        service.add_memory(**ANN, memories=[note, note.model_copy(update={"id": "mine"})]),
        service.add_memory(**ANN, memories=[note, picture]),
    ):
        with pytest.raises(InputError, match="Nothing was saved"):
            asyncio.run(call)
    assert (opened.notes(), opened.sessions()) == ([], [])
