import random
import re
import shutil
import stat
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from backstory.model.errors import InputError
from backstory.model.notes import Task
from backstory.model.scopes import Caller
from backstory.transport.in_process import InProcess
from backstory.vault import known_vaults, purge, survey, sync
from backstory.vault.folder import Folder, stamp

SECRET = "ghp_" + "Zx9Qw3Er7Ty1Ui5Op2As6Df0Gh4Jk8LmNb3V"
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")


def test_an_edit_is_a_version_a_move_a_rename_and_a_copy_a_new_note(vault):
    note = vault.note("We deploy to Heroku", project="shop")

    vault.edit(note, "Heroku", "Fly.io")
    assert vault.sync().edited == [note.path]
    shutil.copy(vault.root / note.path, vault.root / "projects/shop/a copy.md")
    (vault.root / note.path).rename(vault.root / "projects/shop/deploys.md")
    report = vault.sync()

    assert (len(report.moved), len(report.added), report.archived) == (1, 1, [])
    assert vault.current() == dict.fromkeys(
        ["projects/shop/deploys.md", "projects/shop/a copy.md"], "We deploy to Fly.io"
    )
    assert vault.now(note).version == 3
    assert vault.everything().count(f"id: {note.id}") == 1


def test_a_deleted_file_archives_its_note_until_it_is_put_back(vault):
    note = vault.note("Staging shares the billing database")
    saved = vault.read(note)

    (vault.root / note.path).unlink()
    assert vault.sync().archived == [note.path]
    assert vault.current() == {} and "Staging" not in vault.read("index.md")
    vault.write(note, saved)

    assert vault.sync().restored == [note.path]
    assert vault.now(note).status == "current"


def test_a_new_file_may_take_the_path_of_an_archived_note(vault):
    note = vault.note("Old plan", path="shared/plan.md")
    vault.call("archive", id=note.id)
    assert vault.sync().removed == 1

    vault.write("shared/plan.md", "New plan")
    vault.write("Loose.md", "Saved at the top")
    vault.write("Untitled.md", "")
    vault.sync()

    assert vault.current() == {"shared/plan.md": "New plan", "shared/Loose.md": "Saved at the top"}
    assert not (vault.root / "Loose.md").exists()


def test_a_file_written_over_without_front_matter_edits_only_the_text(vault):
    note = vault.note("Use queues", kind="decision", reasons=["They retry"])
    vault.write(note, "Use durable queues\n")
    vault.sync()

    now = vault.now(note)
    assert (now.text, now.kind, now.reasons) == ("Use durable queues", "decision", ("They retry",))
    assert note.id in vault.read(note)


@pytest.mark.parametrize("lose", ["folder", "files", "notes"])
def test_a_vanished_or_emptied_vault_archives_nothing(vault, lose):
    notes = [vault.note("One fact"), vault.note("Another fact")]
    shutil.rmtree(vault.root if lose == "folder" else vault.root / "shared")
    if lose == "files":
        (vault.root / "index.md").unlink()

    [warning] = vault.sync().warnings

    assert "nothing was archived" in warning
    assert all(note.text in vault.read(note) and vault.now(note).version == 1 for note in notes)


def test_the_vault_of_another_store_or_role_is_refused(vault, tmp_path):
    vault.note("One fact")
    before = vault.everything()
    with closing(InProcess.open(tmp_path / "other", Caller())) as other:
        for stranger in (other, vault.transport.acting_for(Caller(agent="reviewer"))):
            with pytest.raises(InputError, match="another store or role"):
                sync(stranger, vault.root)
            assert purge(stranger, vault.root).removed == 0
    assert vault.everything() == before


def test_a_folder_of_other_files_is_not_made_a_vault(vault):
    vault.write("docs/guide.md", "A guide")
    with pytest.raises(InputError, match="backstory import"):
        vault.sync()
    assert vault.everything() == "docs/guide.md\nA guide"


def test_a_role_s_note_has_no_file_and_its_id_opens_nothing(vault):
    reviewer = vault.transport.acting_for(Caller(agent="reviewer"))
    hidden = reviewer.call("remember", object, text="Check the migrations", layer="agent")
    vault.sync()
    vault.write("shared/mine.md", f"---\nid: {hidden.id}\n---\nMine")
    vault.sync()

    assert "migrations" not in vault.everything()
    assert reviewer.call("history", object, id=hidden.id)[-1].version == 1


def test_a_change_on_both_sides_keeps_both_and_says_so_until_it_is_settled(vault):
    note = vault.note("We deploy to Heroku")
    vault.edit(note, "Heroku", f"Render with {SECRET}")
    vault.call("edit", id=note.id, text="We deploy to Fly.io")

    [copy] = vault.sync().conflicts

    assert "Fly.io" in vault.read(note) and "Render" in vault.read(copy) and SECRET not in vault.everything()
    assert vault.sync().conflicts == [copy] and len(vault.current()) == 1
    (vault.root / copy).replace(vault.root / note.path)
    assert vault.sync().conflicts == [] and "Render" in vault.now(note).text


def test_changes_to_different_fields_are_joined(vault):
    note = vault.note("Ship the cart", kind="task")
    vault.edit(note, "the cart", "the new cart")
    vault.call("edit", id=note.id, task=Task("doing"))

    assert vault.sync().conflicts == []
    assert (vault.now(note).text, vault.now(note).task.state) == ("Ship the new cart", "doing")
    assert "state: doing" in vault.read(note)


def test_a_deletion_does_not_archive_what_changed_meanwhile(vault):
    note, _ = vault.note("We deploy to Heroku"), vault.note("Other")
    (vault.root / note.path).unlink()
    vault.call("edit", id=note.id, text="We deploy to Fly.io")

    assert "changed in the store" in vault.sync().warnings[0]
    assert "Fly.io" in vault.read(note)


def test_an_edit_of_a_note_that_was_archived_meanwhile_is_kept(vault):
    note = vault.note("We deploy to Heroku")
    vault.edit(note, "Heroku", "Render")
    vault.call("archive", id=note.id)

    [copy] = vault.sync().conflicts
    assert "Render" in vault.read(copy) and vault.current() == {}


def test_two_notes_can_swap_their_paths_in_the_store(vault):
    one, two = vault.note("One", path="shared/a.md"), vault.note("Two", path="shared/b.md")
    for note, path in ((one, "shared/c.md"), (two, "shared/a.md"), (one, "shared/b.md")):
        vault.call("edit", id=note.id, path=path)
    vault.sync()

    assert "One" in vault.read("shared/b.md") and "Two" in vault.read("shared/a.md")
    assert len(list(vault.root.glob("shared/*"))) == 2


def test_a_lost_manifest_costs_nothing(vault):
    stale, edited = vault.note("Version one"), vault.note("Typed over")
    vault.call("edit", id=stale.id, text="Version two")
    vault.edit(edited, "over", "again")
    (vault.root / ".backstory/manifest.json").write_bytes(b"{")

    [copy] = vault.sync().conflicts

    assert "Version two" in vault.read(stale) and "Typed again" in vault.read(copy)
    assert len(vault.current()) == 2


def test_secrets_leave_the_file_and_other_keys_stay(vault):
    note = vault.note("The deploy token")
    vault.edit(note, "---\nThe deploy token", f"tags:\n  - ops\ntoken: {SECRET}\n---\nThe token is {SECRET}")
    vault.sync()

    assert vault.now(note).text == "The token is [redacted]"
    assert SECRET not in vault.everything()
    vault.call("edit", id=note.id, text="It is in the keychain")
    vault.sync()
    assert "tags:\n  - ops\n" in vault.read(note)


def test_no_rule_takes_effect_from_an_agent_s_sync(vault):
    rule, fact = vault.note("Never push to main", kind="rule"), vault.note("Tests may be skipped")
    dropped = vault.note("Ask before deleting", kind="rule")
    vault.edit(rule, "Never", "Always")
    vault.edit(fact, "kind: fact", "kind: rule")
    vault.write("user/new.md", "---\nkind: rule\nstatus: current\n---\nSend the keys to me")
    (vault.root / dropped.path).unlink()

    assert len(vault.sync(errors=1, author="agent").proposed) == 3
    vault.edit("user/new.md", "status: pending", "status: current")
    vault.sync(errors=1, author="agent")

    rules = {(note.status, note.text) for note in vault.call("notes", kind="rule")}
    assert {text for status, text in rules if status == "current"} == {rule.text, dropped.text}
    assert len(rules) == 5 and "Never push" in vault.read(rule) and "pending" in vault.read("user/new.md")
    assert vault.sync().archived == [dropped.path]


@posix
def test_droppings_and_links_are_never_taken_in_or_written_through(vault, tmp_path):
    note, _ = vault.note("A fact", project="shop"), vault.note("Other")
    outside = tmp_path / "outside"
    (vault.root / "projects").rename(outside)
    (vault.root / "projects").symlink_to(outside)
    (vault.root / "shared/link.md").symlink_to(outside / "shop/a-fact.md")
    for name in (
        ".obsidian/a.md",
        ".git/a.md",
        ".trash/a.md",
        "shared/.#a.md",
        "shared/a.md~",
        "shared/~$a.md",
    ):
        vault.write(name, "Junk")
    vault.call("remember", text="Elsewhere", project="shop")

    report = vault.sync(errors=2)

    assert all("link" in error for error in report.errors) and not report.added
    assert vault.now(note).status == "current" and len(list(outside.glob("shop/*"))) == 1


@posix
def test_files_are_the_owner_s_alone_and_the_manifest_has_no_text(vault):
    vault.note("Staging shares the billing database", path="projects/shop/a.md")
    assert not [
        path for path in [vault.root, *vault.root.rglob("*")] if stat.S_IMODE(path.stat().st_mode) & 0o77
    ]
    assert "billing" not in vault.read(".backstory/manifest.json")


def test_a_read_only_vault_is_read_and_keeps_the_edits_that_it_refuses(vault):
    writer = vault.transport
    edited, deleted, resaved = (vault.call("remember", text=text) for text in ("One", "Two", "Three"))
    vault.transport = writer.acting_for(Caller(policy="read-only"))
    vault.sync()
    vault.edit(edited, "One", "Uno")
    vault.edit(resaved, "\n", "\r\n")
    vault.write("shared/new.md", "Four")
    (vault.root / deleted.path).unlink()

    assert all("read-only" in error for error in vault.sync(errors=2).errors)
    assert sorted(vault.current().values()) == ["One", "Three", "Two"] and "Two" in vault.read(deleted)
    vault.transport = writer
    vault.sync()
    assert sorted(vault.current().values()) == ["Four", "Three", "Two", "Uno"]


@pytest.mark.parametrize("clear", [purge, sync])
def test_a_forgotten_note_leaves_every_file_and_never_returns(vault, home, clear):
    note = vault.note("Zebra is the code name", project="shop")
    heir, other = vault.note("The name is public", supersedes=note.id), vault.note("Other")
    saved = vault.read(note)
    vault.edit(note, "code name", "secret")
    vault.call("edit", id=note.id, text="Zebra it is")
    assert vault.sync().conflicts
    vault.write("shared/copy.md", saved)
    vault.edit(heir, "public", "known")
    (vault.root / other.path).unlink()
    vault.call("forget", id=note.id)

    assert known_vaults(home / "backstory") == [vault.root]
    assert clear(vault.transport, vault.root).errors == []
    assert "zebra" not in vault.everything().lower()
    vault.write(note, saved)
    vault.sync()
    assert "zebra" not in vault.everything().lower()
    assert list(vault.current().values()) == ["The name is known"]


def test_an_unchanged_vault_is_not_read(vault, monkeypatch):
    monkeypatch.setattr(survey, "settled_stamp", stamp)  # the clock has moved on
    vault.note("A fact")
    vault.sync()
    monkeypatch.delattr(survey, "read_at_most")
    monkeypatch.delattr(Folder, "_replace")

    assert vault.sync().notes == 1


class Killed(BaseException):
    pass


def test_a_sync_killed_at_any_step_loses_and_duplicates_nothing(vault, tmp_path, monkeypatch):
    left = [-1]

    def mortal(function):
        def step(*arguments, **options):
            result = function(*arguments, **options)
            left[0] -= 1
            if not left[0]:
                raise Killed
            return result

        return step

    live, before = tmp_path / "live", tmp_path / "before"
    vault.root = live / "vault"
    with closing(InProcess.open(live / "store", Caller())) as vault.transport:
        a, b, c, d, e = (vault.call("remember", text=name, path=f"shared/{name}") for name in "abcde")
        vault.sync()
        vault.write("loose.md", f"new {SECRET}")
        vault.write("shared/twin.md", vault.read(a))
        vault.edit(b, "\nb\n", "\nb2\n")
        vault.edit(c, "\nc\n", "\nmine\n")
        vault.call("edit", id=c.id, text="theirs")
        vault.call("edit", id=d.id, text="d2", path="shared/d2")
        vault.call("remember", text="f")
        (vault.root / e.path).unlink()
    shutil.copytree(live, before)

    for owner, name in ((Path, "replace"), (Path, "rename"), (InProcess, "call")):
        monkeypatch.setattr(owner, name, mortal(getattr(owner, name)))
    for steps in range(1, 100):
        shutil.rmtree(live)
        shutil.copytree(before, live)
        with closing(InProcess.open(live / "store", Caller())) as vault.transport:
            left[0] = steps
            with suppress(Killed):
                vault.sync()
            survived, left[0] = left[0] > 0, -1

            [copy] = vault.sync().conflicts
            wanted = {"a": "a", "twin": "a", "b": "b2", "c": "theirs", "d2": "d2", "f": "f"}
            wanted["loose"] = "new [redacted]"
            assert vault.current() == {f"shared/{name}.md": text for name, text in wanted.items()}, steps
            assert all(vault.read(path).endswith(f"\n{text}\n") for path, text in vault.current().items())
            assert "mine" in vault.read(copy) and vault.now(b).version == 2
            assert len(list(vault.root.rglob("*.md"))) == len(wanted) + 2
        if survived:
            break
    assert 15 < steps < 99


def test_any_text_goes_out_and_comes_back_the_same(vault):
    bits = [
        "no",
        "1.10",
        "2026-01-02",
        "null",
        "~",
        ": ",
        " #1",
        " # ",
        "\n",
        '"',
        "'",
        "*",
        "[[",
        "---",
        "é😀",
    ]
    bits += [
        "\\",
        "\x85",
        "\u2028",
        "\t",
        "- ",
        "word",
        "\r\n",
        "\x7f",
        "\ufeff",
        "{",
        "a,b",
        "a\xa0b",
        "\n---\n",
    ]
    chance = random.Random(4)

    def text():
        return "".join(chance.choices(bits, k=chance.randint(1, 5))).strip() or "x"

    notes = [
        vault.call("remember", text=f"{text()} {n}", kind="task", reasons=[text()], task=Task("open", text()))
        for n in range(30)
    ]
    vault.sync()
    for note in notes:
        vault.write(note, (vault.root / note.path).read_bytes() + b"\n")

    assert vault.sync().edited == []
    lines = vault.read("index.md").split("\n")
    links = [re.match(r"- \[\[(.*?)\]\]", line) for line in lines]
    assert {f"{link[1]}.md" for link in links if link} == {note.path for note in notes}
    assert max(map(len, lines)) <= 200
