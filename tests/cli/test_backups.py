import json
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from backstory import Memory
from backstory.local.store_check import check_store
from backstory.store import backups, sqlite
from backstory.store.database import Store


@pytest.fixture
def store(placed_home):
    return placed_home / "backstory.db"


def remember(*texts, **options):
    with Memory.open(**options) as memory:
        return [memory.remember(text) for text in texts]


def texts(**options):
    with Memory.open(**options) as memory:
        return {note.text for note in memory.notes()}


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"\xff" * 100)


@pytest.mark.parametrize("offset", [0, 100], ids=["header", "schema"])
def test_a_damaged_store_is_kept_and_the_latest_backup_takes_its_place(run, store, offset):
    remember("Deploys go to Fly.io")
    run("backup")
    remember("Builds need Node 22")
    run("backup")
    overwrite(store, offset)
    damaged = store.read_bytes()

    restored = run("restore", "--yes", "--json").json

    assert Path(restored["replaced"]).read_bytes() == damaged
    assert restored["notes"] == 2
    with Memory.open() as memory:
        assert memory.search("where do we deploy?")[0].text == "Deploys go to Fly.io"
        memory.remember("Writing works again")
        assert store.with_name("backstory.db-wal").exists()
    assert not any(stat.S_IMODE(path.stat().st_mode) & 0o077 for path in store.parent.glob("*.db"))


def test_a_restore_is_undone_by_restoring_what_it_replaced(run, store, tmp_path):
    remember("Deploys go to Fly.io")
    run("backup", "l'été #1?.db")
    remember("Builds need Node 22")

    replaced = run("restore", "l'été #1?.db", "--yes", "--json").json["replaced"]
    assert texts() == {"Deploys go to Fly.io"}

    assert run("restore", replaced, "--yes").status == 0
    assert texts() == {"Deploys go to Fly.io", "Builds need Node 22"}


def test_a_backup_holds_what_is_still_in_the_journal_and_fills_a_new_machine(
    run, store, tmp_path, monkeypatch
):
    with Memory.open() as memory:
        memory.remember("Deploys go to Fly.io")
        run("backup", tmp_path)
    monkeypatch.setenv("BACKSTORY_HOME", str(tmp_path / "new/home"))

    assert run("restore", tmp_path, "--yes", "--json").json["replaced"] is None
    assert texts() == {"Deploys go to Fly.io"}


def test_the_folder_keeps_the_last_three_and_forget_deletes_them(run, store):
    [note] = remember("The quokkazebra is the staging host")
    made = [run("backup", "--json").json["path"] for _ in range(5)]
    assert [str(path) for path in backups.backups_in(store.parent)] == made[2:]
    run("restore", "--yes")

    (others := store.with_name("backup-invoices.db")).touch()

    assert run("forget", note.id, "--yes", "--json").json["backups"] == 4

    assert others.exists()
    assert not any(b"uokkazebra" in path.read_bytes() for path in store.parent.iterdir() if path.is_file())


def test_a_backup_elsewhere_is_named_by_forget_and_restoring_it_warns(run, store, tmp_path):
    [note] = remember("The quokkazebra is the staging host")
    run("backup", "old.db")

    assert run("forget", note.id, "--yes", "--json").json["exports"] == [str(tmp_path / "old.db")]
    assert "that you forgot" in run("restore", "old.db", "--yes").err


def test_notes_that_only_the_vault_still_has_come_back(run, store, tmp_path):
    [note] = remember("Deploys go to Heroku")
    run("backup")
    remember("Builds need Node 22")
    run("edit", note.id, "Deploys go to Fly.io")
    run("vault", "sync", tmp_path / "vault")

    assert "vault sync" in run("restore", "--yes").err
    [conflict] = run("vault", "sync", tmp_path / "vault", "--json").json["conflicts"]

    assert texts() == {"Deploys go to Heroku", "Builds need Node 22"}
    assert "Fly.io" in (tmp_path / "vault" / conflict).read_text(encoding="utf-8")


def test_each_store_has_its_own_backups(run, store):
    (store.parent / "settings.toml").write_text("[stores.work]\n", encoding="utf-8")
    remember("At home")
    remember("At work", store="work")
    run("backup", "--store", "work")
    remember("Later at work", store="work")

    assert "There is no backup" in run("restore", "--yes").err
    run("restore", "--yes", "--store", "work")

    assert (texts(), texts(store="work")) == ({"At home"}, {"At work"})


def test_stores_that_share_a_folder_get_their_own_backups_back(run, store, tmp_path):
    (store.parent / "settings.toml").write_text("[stores.private-2]\n", encoding="utf-8")
    remember("At home")
    remember("At work", store="private-2")
    run("backup", tmp_path)
    run("backup", tmp_path, "--store", "private-2")

    assert run("restore", tmp_path, "--yes").status == 0
    assert texts() == {"At home"}


def test_an_older_store_put_back_by_hand_is_not_written_over_the_vault(run, store, tmp_path):
    [note] = remember("Deploys go to Heroku")
    old = store.read_bytes()
    run("edit", note.id, "Deploys go to Fly.io")
    run("vault", "sync", tmp_path / "vault")
    store.write_bytes(old)

    [conflict] = run("vault", "sync", tmp_path / "vault", "--json").json["conflicts"]

    assert "Fly.io" in (tmp_path / "vault" / conflict).read_text(encoding="utf-8")


def test_a_late_scrub_spares_the_backups_made_since(run, store, monkeypatch):
    monkeypatch.setattr(sqlite, "_SCRUB_MILLISECONDS", 0)
    [note] = remember("The quokkazebra is the staging host")
    with closing(sqlite3.connect(store)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM notes")
        assert not run("forget", note.id, "--yes", "--json").json["scrubbed"]
        run("backup")
        with closing(Store(store.parent)) as opened:
            assert "forgetting" in {check.subject for check in check_store(opened)}
        reader.rollback()
        run("backup")

        assert len(backups.backups_in(store.parent)) == 2
        assert not any(b"uokkazebra" in path.read_bytes() for path in store.parent.glob("*.db*"))


def test_a_store_that_another_program_has_open_is_not_replaced(run, store, monkeypatch):
    monkeypatch.setattr(backups, "_PATIENCE", 0)
    run("backup")
    with Memory.open() as memory:
        memory.remember("Deploys go to Fly.io")
        assert "Another program has" in run("restore", "--yes").err
    assert texts() == {"Deploys go to Fly.io"}


def change(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: overwrite(path, 0), "no sound backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:20_000]), "no sound backup"),
        (lambda path: path.write_bytes(b""), "no sound backup"),
        (lambda path: change(path, "DROP TABLE alembic_version"), "no sound backup"),
        (lambda path: change(path, "UPDATE alembic_version SET version_num = '9999'"), "newer Backstory"),
        (Path.unlink, "There is no file"),
    ],
)
def test_a_bad_backup_changes_nothing(run, store, tmp_path, spoil, message):
    run("backup", "old.db")
    spoil(tmp_path / "old.db")
    before = store.read_bytes()

    assert message in " ".join(run("restore", "old.db", "--yes").err.split())
    assert store.read_bytes() == before


def test_nothing_is_overwritten_unasked(run, store, tmp_path):
    (tmp_path / "thesis.db").write_text("mine", encoding="utf-8")
    run("backup")
    remember("Deploys go to Fly.io")

    assert run("backup", "thesis.db").status == run("restore").status == 1
    assert run("backup", store.parent / "inside.db").status == run("backup", "no/such/folder.db").status == 1

    assert "There is no folder" in run("backup", "unmounted").err

    assert (tmp_path / "thesis.db").read_text(encoding="utf-8") == "mine"
    assert texts() == {"Deploys go to Fly.io"}


def test_forgetting_says_when_it_leaves_no_backup(run, store):
    first, second = remember("Staging resets on Mondays", "Deploys go to Fly.io")
    run("backup")

    assert "`backstory backup` makes a new one" in run("forget", first.id, "--yes").err
    assert "`backstory backup`" not in run("forget", second.id, "--yes").err


def test_what_was_said_in_a_pause_since_the_backup_stays_out(run, tmp_path):
    remember("Deploys go to Fly.io")
    run("backup")
    run("pause")
    said = {"text": "The buyer is Acme", "time": datetime.now(UTC).isoformat()}
    (tmp_path / "chat.jsonl").write_text(json.dumps(said), encoding="utf-8")
    run("unpause")

    assert "Any pause since" not in run("restore", "--yes").err

    assert run("ingest", tmp_path / "chat.jsonl", "--words-only", "--json").json["turns"] == 0
    assert run("status", "--json").json["paused"] is False


def test_a_damaged_store_takes_its_pauses_with_it_and_restore_says_so(run, store):
    remember("Deploys go to Fly.io")
    run("pause")
    run("backup")
    run("unpause")
    overwrite(store, 0)

    said = " ".join(run("restore", "--yes").err.split())

    assert "Any pause since this backup was lost" in said
    assert "Capture is paused" in said
