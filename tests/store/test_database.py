import sqlite3
import stat
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from backstory import Memory, StoreError
from backstory.store.backups import write_backup
from backstory.store.database import Store, counter, set_counter
from backstory.store.schema import metadata
from tests.turns import turn


def test_the_migrations_make_the_schema(tmp_path):
    def ours(name, kind, _parents):
        return kind != "table" or not name.startswith("word")

    with closing(Store(tmp_path)) as store, store.read() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": ours})
        assert compare_metadata(context, metadata) == []


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_only_the_owner_can_read_the_store(memory, home):
    memory.record([turn("anything")])
    folder = home / "backstory"

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}

    assert "backstory.db-wal" in modes
    assert {name: mode for name, mode in modes.items() if mode & 0o077} == {}


def test_a_store_from_a_newer_version_is_refused_and_left_alone(tmp_path):
    Memory.open(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "backstory.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    before = (tmp_path / "backstory.db").read_bytes()

    with pytest.raises(StoreError, match="newer Backstory"):
        Memory.open(tmp_path)

    assert (tmp_path / "backstory.db").read_bytes() == before


def test_a_damaged_store_is_named_and_kept(tmp_path):
    (tmp_path / "backstory.db").write_bytes(b"not a database" * 100)

    with pytest.raises(StoreError, match="backstory doctor"):
        Memory.open(tmp_path)

    assert (tmp_path / "backstory.db").read_bytes() == b"not a database" * 100


def test_a_backup_that_is_copied_into_place_is_written_beside_a_reader(empty_store, tmp_path):
    write_backup(empty_store, tmp_path / "backstory.db")

    with closing(Store(tmp_path, patience=0)) as store, store.read() as reading:
        assert counter(reading, "probe") == 0
        with store.write() as writing:
            set_counter(writing, "probe", 1)


def test_a_commit_that_fails_leaves_the_store_usable(tmp_path):
    with closing(Store(tmp_path, patience=0)) as store:
        with pytest.raises(StoreError, match="FOREIGN KEY"), store.write() as connection:
            connection.exec_driver_sql("PRAGMA defer_foreign_keys=ON")
            connection.exec_driver_sql("CREATE TABLE probe (id REFERENCES projects (id))")
            connection.exec_driver_sql("INSERT INTO probe VALUES (404)")

        with store.write() as connection:
            set_counter(connection, "probe", 1)


def test_a_folder_with_spaces_quotes_and_accents_holds_a_store(tmp_path):
    with Memory.open(tmp_path / "l'été 100% #1") as memory:
        note = memory.remember("Builds need Node 22")
        assert memory.notes() == [note]
