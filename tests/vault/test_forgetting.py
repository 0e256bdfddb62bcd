import shutil
from contextlib import closing

from backstory import Memory
from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess
from backstory.vault import sync


def holders(folder, word):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if word.encode() in path.read_bytes().lower() + path.name.encode()]


def test_forgetting_in_python_clears_every_roles_vault_at_once(memory, transport, home):
    note = memory.remember("Zanzibar holds the ledger")
    memory.remember("Amounts are in cents")
    for seen_by in (transport, transport.acting_for(Caller(agent="reviewer"))):
        sync(seen_by)

    assert memory.forget(note.id, dry_run=True).vault_files == 0
    assert len([path for path in holders(home, "zanzibar") if path.suffix == ".md"]) == 4
    erased = memory.forget(note.id)

    assert (erased.vault_files, erased.unreached) == (2, ())
    assert holders(home, "zanzibar") == []
    assert len(list(home.rglob("amounts-are-in-cents.md"))) == 2


def test_a_data_folder_that_is_opened_by_its_path_has_its_vault_cleared(vault, home, monkeypatch):
    note = vault.note("Zanzibar holds the ledger")
    monkeypatch.setenv("BACKSTORY_HOME", str(home / "another"))

    with Memory.open(home / "backstory") as memory:
        memory.forget(note.id)

    assert holders(vault.root, "zanzibar") == []


def test_a_tombstone_that_is_imported_in_python_clears_the_vault(memory, vault, home):
    note = vault.note("Zanzibar holds the ledger")
    with Memory.open(home / "laptop") as laptop:
        laptop.import_export(memory.export(home / "there.jsonl").path)
        laptop.forget(note.id)
        laptop.export(home / "back.jsonl")
    assert holders(vault.root, "zanzibar")

    assert memory.import_export(home / "back.jsonl").erased.vault_files == 1
    assert holders(vault.root, "zanzibar") == []


def test_a_vault_that_lost_its_manifest_is_cleared_by_its_own_store_alone(memory, vault, home):
    note = vault.note("Zanzibar holds the ledger")
    memory.remember("My salary is private")
    with closing(InProcess.open(home / "work", Caller())) as work:
        sync(work, home / "work-vault")
    for root in (vault.root, home / "work-vault"):
        shutil.rmtree(root / ".backstory")

    memory.forget(note.id)

    assert holders(vault.root, "zanzibar") == []
    assert holders(home / "work-vault", "salary") == []


def test_the_copies_that_editors_leave_go_with_their_note(memory, vault):
    note, other = vault.note("Zanzibar holds the ledger"), vault.note("Amounts are in cents")
    for copy in (f"{note.path}~", f"{note.path}.bak", "shared/#old.md#", ".trash/old.md"):
        vault.write(copy, vault.read(note))
    vault.write(f"{other.path}~", vault.read(other))

    assert memory.forget(note.id).vault_files == 5
    assert holders(vault.root, "zanzibar") == []
    assert vault.read(f"{other.path}~") == vault.read(other)


def test_a_data_folder_that_is_opened_by_its_path_remembers_its_own_vault(home, monkeypatch):
    with Memory.open(home / "laptop") as laptop:
        note = laptop.remember("Zanzibar holds the ledger")
        laptop.sync_vault()
    assert holders(home / "laptop/vault", "zanzibar") and not (home / "backstory/vaults").exists()
    monkeypatch.setenv("BACKSTORY_HOME", str(home / "laptop"))

    with Memory.open() as memory:
        memory.forget(note.id)

    assert holders(home / "laptop", "zanzibar") == []
