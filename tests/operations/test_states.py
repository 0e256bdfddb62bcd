import base64
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from backstory import ConflictError, InputError
from backstory.model.scopes import Caller
from backstory.model.states import MAX_WRITE, Message, State, Step, under
from backstory.store.copying import copy_store
from backstory.transport.in_process import InProcess
from tests.machines import machines  # noqa: F401
from tests.turns import bytes_on_disk

SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"


def put(name, value, action="put"):
    return Step(action, name, base64.b64encode(value).decode())


def write(transport, *steps, said=(), session="chat"):
    messages = [Message(text[:5], "user", text) for text in said]
    transport.call("record_state", type(None), client="kit", session=session, steps=steps, messages=messages)


def read(transport, session="chat"):
    found = transport.call("read_state", list[State], client="kit", session=session, spans=[under("")])
    return {name: base64.b64decode(value) for one in found for name, value in one.spans[0].items()}


def test_state_comes_back_byte_for_byte_and_only_its_messages_are_searched(transport, memory):
    kept = {SECRET: random.Random(1).randbytes(5000), "empty": b"", "note": f"walrus {SECRET}".encode()}
    for _ in range(2):
        write(transport, *map(put, kept, kept.values()), said=[f"The quokka's token is {SECRET}"])

    assert read(transport) == kept
    [hit] = memory.search("quokka walrus")
    assert hit.text.startswith("The quokka's token is") and SECRET not in hit.text
    assert [(one.id, one.turns) for one in memory.sessions()] == [("chat", 1)]


def test_a_refused_write_leaves_neither_state_nor_messages(transport, memory):
    write(transport, put("a", b"1"))
    for guard in (put("a", b"2", "require"), Step("require", "b"), Step("forbid", "a")):
        with pytest.raises(ConflictError):
            write(transport, put("c", b"3"), guard, said=["A quokka"])
    for wrong in (Step("put", "a", "not base 64"), put("a" * 600, b"")):
        with pytest.raises(InputError):
            write(transport, wrong)

    assert (read(transport), memory.search("quokka")) == ({"a": b"1"}, [])


@pytest.mark.backends("sqlite")
def test_a_write_past_the_limit_is_refused(transport):
    with pytest.raises(InputError, match="limit of 16 MB"):
        write(transport, put("a", bytes(MAX_WRITE)), put("b", b"1"))


def test_simultaneous_appends_all_stay(transport):
    values = [str(number).encode() for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda value: write(transport, put("log/", value, "append")), values))

    assert sorted(read(transport).values()) == sorted(values)


@pytest.mark.parametrize("what", ["session", "turn"])
def test_forgetting_leaves_no_byte_of_the_state(transport, memory, what):
    write(transport, put("a", b"statequokka " * 900), said=["It is a saidquokka", "Hello there"])
    marks = (b"statequokka", b"statequokka".hex().encode(), b"saidquokka")  # PostgreSQL prints bytes in hex
    assert sum(mark in bytes_on_disk() for mark in marks) == 2

    erased = memory.forget("chat" if what == "session" else memory.search("saidquokka")[0].id)

    assert (erased.states, read(transport)) == (1, {})
    assert not any(mark in bytes_on_disk() for mark in marks)


@pytest.mark.parametrize("how", [{"id": "chat"}, {"everything": True}])
def test_a_forgotten_id_begins_a_new_session_without_the_old_messages(transport, memory, how):
    write(transport, put("a", b"1"), said=["Older quokka"])
    memory.forget(**how)

    write(transport, put("b", b"2"), said=["Older quokka", "Newer quokka"])

    assert read(transport) == {"b": b"2"}
    assert [hit.text for hit in memory.search("quokka")] == ["Newer quokka"]


@pytest.mark.backends("sqlite")
def test_state_is_its_writers_alone(machines):  # noqa: F811
    desk = machines.new()
    write(desk.transport, put("a", b"1"), said=["Hello"])
    for other in (desk.acting(owner="other"), desk.acting(agent="reviewer"), desk.acting(agent="user:ann")):
        asked = {"client": "kit", "session": None, "spans": [under("")], "of_users": True}
        assert (read(other.transport), other.read_state(**asked)) == ({}, [])
        lines = Path(other.exported()).read_text(encoding="utf-8").splitlines()
        assert json.loads(lines[-1])["counts"]["state"] == 0


def test_an_import_takes_the_later_state_whole_and_none_that_was_forgotten(machines):  # noqa: F811
    desk, laptop = machines.new(), machines.new()
    write(desk.transport, put(SECRET, SECRET.encode()), said=["A quokka", "Hello"])
    laptop.takes(desk)
    assert read(laptop.transport) == {SECRET: SECRET.encode()}

    write(laptop.transport, Step("delete", SECRET), put("b", b"2"))
    laptop.takes(desk)
    desk.takes(laptop)
    assert read(desk.transport) == read(laptop.transport) == {"b": b"2"}

    desk.forget(id=desk.search(query="quokka")[0].id)
    desk.takes(laptop)
    laptop.takes(desk)
    assert read(desk.transport) == read(laptop.transport) == {}


@pytest.mark.backends("sqlite")
def test_a_copy_to_postgres_keeps_the_state(transport, postgres_url):
    write(transport, put("a", bytes(range(256))))
    with closing(InProcess.open(postgres_url, Caller(), models="none")) as copy:
        copy_store(transport.context.store, copy.context.store)
        assert read(copy) == {"a": bytes(range(256))}
