import gzip

import pytest

from backstory import Memory
from backstory.model.errors import InputError
from tests.serving import serving_folder
from tests.turns import turn


def member(served, owner, **rights):
    return Memory(served.with_key(served.key(owner, **rights)))


@pytest.mark.parametrize("admin", [False, True])
def test_a_persons_own_export_becomes_theirs_on_the_server(served, home, admin):
    with Memory.open(home / "laptop") as laptop:
        laptop.remember("I like short answers", kind="profile")
        laptop.remember("Deploys go to Fly.io", project="shop")
        laptop.record([turn("Staging shares the billing database")], project="shop")
        laptop.export(file := home / "laptop.jsonl.gz")
    alice, bob = member(served, "alice", admin=admin), member(served, "bob")

    assert (alice.import_export(file, dry_run=True).notes, alice.notes()) == (2, [])
    merged = alice.import_export(file)

    assert (merged.notes, merged.turns, alice.import_export(file).notes) == (2, 1, 0)
    exported = bob.export(home / "bob.jsonl")
    assert (exported.notes, exported.turns) == (1, 1)
    assert "short answers" not in (home / "bob.jsonl").read_text(encoding="utf-8")
    assert alice.forget(everything=True).notes == 2


def test_an_import_neither_erases_nor_rewrites_what_others_have(served, home):
    alice, bob = member(served, "alice"), member(served, "bob")
    kept, gone = alice.remember("Deploys go to Fly.io"), alice.remember("The build is slow")
    alice.record([turn("Staging shares the billing database"), turn("It does")])
    [hit] = alice.search("staging", kind="turn", limit=1)
    bob.export(file := home / "copy.jsonl")
    with Memory.open(home / "laptop") as laptop:
        laptop.import_export(file)
        laptop.edit(kept.id, "Deploys go to Bob's laptop")
        for id in (gone.id, hit.id):
            laptop.forget(id)
        laptop.export(file)

    merged = bob.import_export(file)

    assert (merged.updated, merged.erased.items) == (0, 0)
    assert {note.text for note in alice.notes()} == {kept.text, gone.text}
    merged = member(served, "carol", admin=True).import_export(file)
    assert (merged.updated, merged.erased.notes, merged.erased.turns) == (1, 1, 1)


def test_a_file_that_is_damaged_or_too_large_is_refused(home):
    with serving_folder(home / "backstory", models="none", import_megabytes=1) as served:
        alice, file = member(served, "alice"), home / "export.jsonl"
        blank = b"\n" * (2**20 + 1)
        for content, why in (
            (b"{}", "does not begin"),
            (blank, "limit of 1 MB"),
            (gzip.compress(blank), "limit of 1 MB"),
        ):
            file.write_bytes(content)
            with pytest.raises(InputError, match=why):
                alice.import_export(file)
        with pytest.raises(InputError, match="cannot be used"):
            alice.import_export(home / "missing.jsonl")
