import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import delete, select

from backstory import StoreError
from backstory.local.store_check import check_store, reindex_all
from backstory.model.history import SessionSource, Turn
from backstory.store import schema
from backstory.store.backend import INDEXED_MODEL
from tests.turns import turn

ERROR = "ModuleNotFoundError: No module named 'ledgerlib'"


@pytest.fixture
def store(memory, transport):
    memory.record([turn("Staging shares the billing database"), turn("我们决定迁移")], project="shop")
    memory.remember("Billing runs at night", reasons=["The database is idle then"])
    failed = Turn("1", "command", "assistant", "make billing", output=ERROR, exit_code=1)
    transport.call("capture", object, session=SessionSource("codex", "a"), turns=[failed])
    transport.call("embed", int)
    return transport.context.store


def indexed(store):
    parts = [column for column in schema.passages.c if column.name != "id"]
    coarse = select(schema.vectors.c.data).where(schema.vectors.c.model == INDEXED_MODEL)
    queries = (select(*parts), select(schema.terms), select(schema.failures), coarse)
    with store.read() as connection:
        return [sorted(map(repr, connection.execute(query))) for query in queries]


def cures(store):
    return [check.cure for check in check_store(store) if check.state == "broken"]


@pytest.mark.backends("sqlite", "postgres")
def test_an_index_is_made_again_as_it_was_under_a_running_search(store, memory, home):
    before, hits = indexed(store), [hit.id for hit in memory.search("billing database")]
    with store.write() as connection:
        for table in (schema.terms, schema.failures, schema.vectors):
            connection.execute(delete(table))

    reindex_all(home / "backstory")

    assert [hit.id for hit in memory.search("billing database")] == hits
    assert indexed(store) == before
    assert all(before) and cures(store) == []


def test_a_word_index_that_fails_every_search_is_named_and_cured(store, memory, home):
    with closing(sqlite3.connect(store.file)) as database, database:
        database.execute("DELETE FROM words_data WHERE id > 10")
    with pytest.raises(StoreError, match="backstory doctor"):
        memory.search("staging")
    assert cures(store) == ["Run `backstory doctor --reindex`."]

    reindex_all(home / "backstory")

    assert cures(store) == []
    assert memory.search("staging")[0].text == "Staging shares the billing database"


def test_what_was_forgotten_is_in_no_new_index(store, memory, home):
    memory.forget(memory.search("staging")[0].id)

    reindex_all(home / "backstory")

    assert [hit.text for hit in memory.search("staging") if "Staging" in hit.text] == []
