"""What only a store in PostgreSQL can get wrong. tests/operations holds it to all that SQLite does."""

import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from random import Random

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, select

from backstory import InputError, Memory, StoreError
from backstory.model.history import SessionSource, Turn
from backstory.model.locations import with_store
from backstory.model.scopes import Caller
from backstory.store import events, schema
from backstory.store.database import CHANGES, IDENTITY, Store, counter, next_revision
from backstory.store.postgres_pool import MOST_THREADS
from backstory.transport.in_process import InProcess
from tests.turns import turn

NOW = datetime(2026, 6, 1, tzinfo=UTC)
PASSWORD = "tr4mpoline9"
on_both = pytest.mark.backends("sqlite", "postgres")


@pytest.fixture
def held():
    with ExitStack() as stack:
        yield lambda opened: stack.enter_context(closing(opened))


@pytest.fixture
def replica(held):
    return lambda url: Memory(held(InProcess.open(url, Caller(), models="none")))


def incompressible(length):
    return Random(0).randbytes(length // 2).hex()


def test_the_migrations_make_the_schema_and_order_text_by_bytes(postgres_url, held):
    def ours(name, kind, _parents):
        return kind != "table" or name not in ("postings", "signs")

    with held(Store(postgres_url)).read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours, "compare_type": False})
        collations = connection.exec_driver_sql(
            "SELECT DISTINCT collation_name FROM information_schema.columns "
            "WHERE table_schema = current_schema() AND data_type = 'text'"
        )
        assert collations.scalars().all() == ["C"]
        assert compare_metadata(context, schema.metadata) == []


def test_replicas_that_race_to_make_their_stores_make_each_once(postgres):
    script = (
        "import sys, alembic.command, psycopg; from backstory.store.database import *\n"
        "print(flush=True); input(); store = Store(sys.argv[1])\n"
        "with store.write() as connection: next_revision(connection); print(counter(connection, IDENTITY))"
    )
    with postgres.database(bare=True) as name, ExitStack() as stack:
        urls = [with_store(postgres.url(name), store) for store in ("work", "work", "play")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        racers = [
            stack.enter_context(subprocess.Popen([sys.executable, "-c", script, url], **pipes))
            for url in urls
        ]
        for racer in racers:
            racer.stdout.readline()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        first, second, other = (int(racer.stdout.read()) for racer in racers)

        assert [racer.wait() for racer in racers] == [0, 0, 0]
        assert first == second != other
        with closing(Store(urls[0])) as store, store.read() as connection:
            assert (counter(connection, CHANGES), counter(connection, IDENTITY)) == (2, first)


def test_stores_of_one_database_share_nothing_however_alike_their_names(postgres_url, replica):
    names = ["é" * 59 + "a", "é" * 59 + "b", "Work", "work"]
    for name in names:
        replica(with_store(postgres_url, name)).remember(f"The kettle of {names.index(name)}")

    found = [[hit.text for hit in replica(with_store(postgres_url, name)).search("kettle")] for name in names]

    assert found == [[f"The kettle of {number}"] for number in range(4)]


def test_another_programs_tables_are_neither_seen_nor_touched(postgres, replica):
    with postgres.database(bare=True) as name:
        postgres.execute("CREATE TABLE alembic_version AS SELECT 'theirs' AS version_num", name)
        postgres.execute("CREATE SCHEMA extensions; CREATE EXTENSION vector SCHEMA extensions", name)

        replica(postgres.url(name)).remember("Builds need Node 22")

        assert postgres.execute("TABLE alembic_version", name) == [("theirs",)]


def test_a_server_without_pgvector_is_told_to_install_it(postgres, monkeypatch):
    lacking = "SELECT 1 FROM pg_available_extensions WHERE name = 'absent'"
    monkeypatch.setattr("backstory.store.postgres._PGVECTOR_AVAILABLE", lacking)
    with postgres.database(bare=True) as name, pytest.raises(StoreError, match="Install pgvector"):
        Store(postgres.url(name))


def test_a_role_with_few_rights_is_told_what_to_ask_for_and_then_works(postgres, replica):
    postgres.execute("CREATE ROLE humble LOGIN")
    with postgres.database(bare=True) as name:
        url = postgres.url(name, user="humble")
        for lack in ("CREATE EXTENSION vector", 'CREATE SCHEMA "backstory_private" AUTHORIZATION '):
            with pytest.raises(StoreError, match=f"administrator to run `{lack}") as refused:
                Store(url)
            postgres.execute(str(refused.value).split("`")[1], name)

        memory = replica(url)
        memory.forget(memory.remember("Builds need Node 20").id)
        note = memory.remember("Builds need Node 22")

        assert memory.notes() == [note]


def test_a_database_that_is_not_utf8_is_refused(postgres):
    postgres.execute("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")

    with pytest.raises(StoreError, match="encoded in LATIN1"):
        Store(postgres.url("latin"))


def test_a_store_from_a_newer_version_is_refused(postgres_url, held):
    with held(Store(postgres_url)).write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")

    with pytest.raises(StoreError, match="newer Backstory"):
        Store(postgres_url)


def test_a_lost_database_fails_calls_and_is_found_again_with_every_write(own_postgres, replica):
    memory = replica(f"{own_postgres.url()}&password={PASSWORD}")
    before = memory.remember("Builds need Node 22")
    own_postgres.restart("immediate")
    assert [hit.id for hit in memory.search("node")] == [before.id]

    own_postgres.stop("immediate")
    for call in (memory.notes, lambda: memory.search("node"), lambda: memory.remember("Lost")):
        with pytest.raises(StoreError, match="Check that PostgreSQL runs") as failed:
            call()
        assert PASSWORD not in f"{failed.value} {failed.value.__cause__}"
    own_postgres.start()

    after = memory.remember("Node is installed by nvm")
    assert {hit.id for hit in memory.search("node")} == {before.id, after.id}


def test_a_write_whose_connection_breaks_leaves_nothing_and_frees_the_lock(postgres, postgres_url, held):
    store = held(Store(postgres_url))
    with pytest.raises(StoreError), store.write() as connection:
        next_revision(connection)
        pid = connection.scalar(select(func.pg_backend_pid()))
        postgres.execute(f"SELECT pg_terminate_backend({pid}, 10000)")

    with store.write(wait=False) as connection:
        assert counter(connection, CHANGES) == 0


def test_a_server_that_never_answers_is_given_up():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://me:{PASSWORD}@127.0.0.1:{silent.getsockname()[1]}/memory?connect_timeout=2"
        with pytest.raises(StoreError, match="timeout") as failed:
            Store(url)

    assert PASSWORD not in str(failed.value)


@pytest.mark.parametrize("form", ["me:{0}@{0}@", "me:{0}/{0}@", "me:{0}?{0}@", "me:{0}%zz@", "me@/x?{0}&"])
def test_a_mistyped_url_is_refused_without_its_password(form, tmp_path):
    with pytest.raises(InputError, match="%25") as refused:
        Store(f"postgresql://{form.format(PASSWORD)}/memory?host={tmp_path}")

    assert PASSWORD not in str(refused.value)


def test_a_missing_driver_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "psycopg", None)

    with pytest.raises(InputError, match=r"pip install .*'psycopg\[binary\]'"):
        Store(f"postgresql:///memory?host={tmp_path}")


def test_a_store_in_a_file_never_loads_the_driver(tmp_path):
    script = (
        "import sys; from backstory import Memory\n"
        "with Memory.open(sys.argv[1]) as memory: memory.remember('Builds need Node 22')\n"
        "sys.exit('psycopg' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_writers_take_turns_and_a_reader_keeps_its_snapshot(postgres_url, held):
    store, impatient = held(Store(postgres_url)), held(Store(postgres_url, patience=0.05))
    other = held(Store(with_store(postgres_url, "other")))
    with store.read() as reading:
        assert counter(reading, CHANGES) == 0
        with store.write() as writing:
            next_revision(writing)
            for second in (impatient.write(), store.write(wait=False)):
                with pytest.raises(StoreError, match="Another writer"), second:
                    pass
            with other.write(wait=False) as beside:
                assert next_revision(beside) == 1
        assert counter(reading, CHANGES) == 0


def test_many_threads_share_a_few_connections_and_lose_no_write(postgres_url, held):
    store, threads = held(Store(postgres_url)), 4 * MOST_THREADS
    together = threading.Barrier(threads)

    def work(_):
        together.wait()
        with store.read() as outer, store.write() as inner:
            return next_revision(inner), *(
                one.scalar(select(func.pg_backend_pid())) for one in (outer, inner)
            )

    with ThreadPoolExecutor(threads) as pool:
        revisions, outer, inner = zip(*pool.map(work, range(threads)), strict=True)

    assert sorted(revisions) == list(range(1, threads + 1))
    assert len({*outer, *inner}) <= 2 * MOST_THREADS


def test_a_replica_sees_what_another_wrote_and_forgot(postgres_url, replica):
    one, other = replica(postgres_url), replica(postgres_url)
    one.record([turn("The kettle is blue")])
    [first] = other.search("kettle")

    one.record([turn("The kettle leaks")])
    assert len(other.search("kettle")) == 2
    one.forget(first.id)
    assert [hit.text for hit in other.search("kettle")] == ["The kettle leaks"]


def test_a_replica_starts_afresh_when_the_database_is_put_back(postgres_url, replica):
    memory = replica(postgres_url)
    memory.record([turn(f"The kettle is number {number}") for number in range(5)])
    memory.remember("The kettle is lost")
    memory.search("kettle")

    Store(postgres_url).destroy()
    note = replica(postgres_url).remember("The kettle is back")

    assert [hit.id for hit in memory.search("kettle")] == [note.id]


def test_nul_and_half_a_surrogate_pair_break_no_statement(postgres_url, held):
    odd = "a\0b\ud83d\\u0000"
    with held(Store(postgres_url)).write() as connection:
        events.add_event(connection, Caller(), "mute", NOW, {"id": odd, "muted": "yes"}, session=odd)

        assert connection.scalar(select(schema.events.c.details["muted"].as_string())) == "yes"
        [event] = events.list_events(connection, Caller(), "mute", session=odd)
        assert event.details["id"] == "a b?\\u0000"


@on_both
def test_numbers_sums_and_like_mean_the_same_on_both(transport):
    memory = Memory(transport)
    memory.record([turn("Élan in Login.py")])
    turns = schema.turns

    with transport.context.store.read() as connection:
        assert type(connection.scalar(select(func.sum(schema.sessions.c.turns)))) is int
        assert connection.scalar(select(func.count()).where(schema.passages.c.start < 2**40)) == 1
        like = [connection.scalar(select(turns.c.text.contains(part))) for part in ("login.PY", "élan")]
        assert like == [True, False]
    assert len(memory.sessions(limit=2**62)) == 1


@on_both
def test_an_absurd_path_does_not_stop_a_capture(transport):
    files = (incompressible(4000), "src/login.py")
    edit = Turn("1", "reply", "assistant", "Edited the login form", NOW, files=files)

    transport.call("capture", object, session=SessionSource("codex", "s1"), turns=[edit], project="shop")

    assert len(transport.call("search", object, query="login", file="login.py")) == 1


def test_a_key_too_long_to_index_is_refused_by_name(postgres_url, replica):
    memory = replica(postgres_url)

    with pytest.raises(InputError, match="too long for PostgreSQL"):
        memory.remember("Builds need Node 22", project=incompressible(4000))

    assert memory.notes() == []
