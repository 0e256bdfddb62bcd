from contextlib import closing

import pytest
from sqlalchemy import select

from backstory import InputError, Memory, StoreError
from backstory.model.scopes import Caller
from backstory.store import index, schema
from backstory.store.copying import copy_store
from backstory.store.database import Store
from backstory.transport.in_process import InProcess
from tests.turns import turn

AWKWARD = "tab\there, back\\slash \\N \\. 'quotes' \"too\" 100% 日本語 🙂\r\nend"


def contents(store):
    with store.read() as connection:
        rows = {
            table.name: connection.execute(select(table).order_by(*table.primary_key)).all()
            for table in schema.metadata.sorted_tables
        }
        return rows, {term: sorted(index.postings(connection, term)) for term, _ in rows["terms"]}


@pytest.fixture
def source(transport):
    memory = Memory(transport)
    memory.record(
        [turn(AWKWARD), turn("The kettle is blue, a blue kettle"), turn("The last word")], project="shop"
    )
    old = memory.remember("Deploys go to Heroku", project="shop", reasons=[AWKWARD])
    memory.remember("Deploys go to Fly.io", project="shop", supersedes=old.id)
    memory.forget(memory.search("last word")[0].id)
    return transport.context.store


def test_a_store_goes_to_postgres_and_back_unchanged(source, transport, postgres_url, tmp_path):
    found = [hit.id for hit in Memory(transport).search("where do deploys go")]
    with closing(Store(postgres_url)) as there, closing(Store(tmp_path)) as back:
        counts = copy_store(source, there)

        assert (counts["turns"], counts["notes"], counts.keys()) == (2, 2, schema.metadata.tables.keys())
        assert copy_store(there, back) == counts
        assert contents(source) == contents(there) == contents(back)
        assert there.damage() is back.damage() is None

    for location in (postgres_url, tmp_path):
        with closing(InProcess.open(location, Caller())) as copy:
            assert [hit.id for hit in Memory(copy).search("where do deploys go")] == found
            Memory(copy).record([turn("One more")], project="shop")
            with copy.context.store.read() as connection:  # the forgotten turn's id is not given again
                assert sorted(connection.scalars(select(schema.turns.c.id))) == [1, 2, 4]


def test_a_target_that_holds_anything_is_refused_and_kept(source, postgres_url):
    with closing(InProcess.open(postgres_url, Caller(), models="none")) as target:
        Memory(target).remember("Builds need Node 22")
        before = contents(target.context.store)

        with pytest.raises(InputError, match="not empty"):
            copy_store(source, target.context.store)

        assert contents(target.context.store) == before


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_copy_that_is_cut_short_leaves_nothing_and_can_be_run_again(kind, source, postgres_url, tmp_path):
    def interrupt(step):
        if step == "indexes":
            raise KeyboardInterrupt

    with closing(Store(postgres_url if kind == "postgres" else tmp_path)) as target:
        empty = contents(target)
        with pytest.raises(KeyboardInterrupt):
            copy_store(source, target, interrupt)
        assert contents(target) == empty

        copy_store(source, target)
        assert contents(target) == contents(source)


def test_rows_that_do_not_arrive_undo_the_copy(source, postgres_url):
    with closing(Store(postgres_url)) as target:
        with target.write() as connection:
            connection.exec_driver_sql(
                "CREATE FUNCTION lose() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'; "
                "CREATE TRIGGER lose BEFORE INSERT ON links FOR EACH ROW EXECUTE FUNCTION lose()"
            )

        with pytest.raises(StoreError, match="0 of the 1 rows of links"):
            copy_store(source, target)

        assert contents(target)[0]["projects"] == []
