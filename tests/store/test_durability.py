"""A write that returned is kept, and an upgrade is whole or not at all."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from alembic import command

from backstory.store.database import Store, counter, set_counter
from faults.next_schema import later_build


@pytest.fixture
def store(placed_home):
    with closing(Store(placed_home)) as store:
        yield store


def save(store, value):
    with store.write() as connection:
        set_counter(connection, "saved", value)


def dump(file):
    with closing(sqlite3.connect(file)) as database:
        schema = database.execute("SELECT sql FROM sqlite_master ORDER BY name").fetchall()
        return schema, database.execute("SELECT * FROM counters, alembic_version ORDER BY name").fetchall()


def test_a_write_waits_for_another_writer_and_is_then_made(store):
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(store.file)) as rival:
        rival.execute("INSERT INTO counters VALUES ('rival', 1)")
        saving = pool.submit(save, store, 7)
        wait([saving], 0.5)
        rival.commit()
        saving.result()

    with store.read() as connection:
        assert (counter(connection, "rival"), counter(connection, "saved")) == (1, 7)


def test_a_write_is_committed_and_on_the_disk_when_it_returns(store):
    with store.write() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL
        set_counter(connection, "saved", 7)

    assert ("saved", 7) in [row[:2] for row in dump(store.file)[1]]


def test_an_upgrade_that_fails_at_its_end_changes_nothing_and_leaves_a_backup(store, monkeypatch):
    save(store, 7)
    before, upgrade = dump(store.file), command.upgrade

    def failing(config, revision):
        upgrade(config, revision)
        raise InterruptedError

    monkeypatch.setattr(command, "upgrade", failing)
    with later_build(), pytest.raises(InterruptedError):
        Store(store.folder)

    assert dump(store.file) == before
    assert [dump(backup) for backup in store.backups()] == [before]
