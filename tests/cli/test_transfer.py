from contextlib import closing

import pytest

from backstory.local.resident import connect, stop_resident
from backstory.model.results import Exported, Forgotten, Merged
from backstory.model.scopes import Caller
from tests.cli.programs import on_a_terminal
from tests.residents import UNHURRIED, hook, payload
from tests.turns import bytes_on_disk, turn


def test_sessions_and_notes_list_alike_after_an_export_and_import(run, claude_session, tmp_path, monkeypatch):
    claude_session("Why is the total wrong?", "It was rounded twice.")
    run("ingest", "--words-only")
    run("remember", "Round once", "--project", "shop")
    listed = run("sessions", "--json").json, run("notes", "--json").json
    assert run("export", "all.gz", "--json").json["turns"] == 2
    (tmp_path / "all.gz").rename("renamed")
    monkeypatch.setenv("BACKSTORY_HOME", str(tmp_path / "laptop"))

    assert "holds 1 project, 1 session, 2 turns and 1 note" in run("import", "renamed", "--dry-run").out
    assert run("sessions", "--json").json == []
    assert "Added 1 project, 1 session, 2 turns and 1 note" in run("import", "renamed").out

    assert (run("sessions", "--json").json, run("notes", "--json").json) == listed
    assert "Added 0 projects, 0 sessions, 0 turns and 0 notes" in run("import", "renamed").out


@pytest.mark.usefixtures("no_resident")
def test_a_tilde_that_names_no_user_is_part_of_a_files_name(run, tmp_path):
    for words in (["export", "~draft.jsonl"], ["import", "~draft.jsonl"], ["backup", "~draft.db"]):
        assert run(*words).status == 0

    assert sorted(path.name for path in tmp_path.glob("~*")) == ["~draft.db", "~draft.jsonl"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["export", "no/such/folder.jsonl"], "Nothing was exported"),
        (["export", "-"], "Name one"),
        (["import", "missing.jsonl"], "Nothing was imported"),
        (["import", "broken.jsonl"], "line 1 is not JSON"),
        (["import", "broken.jsonl", "--project", "shop"], "Leave out --project"),
    ],
)
def test_a_wrong_file_gets_a_clear_error(run, tmp_path, words, cause):
    (tmp_path / "broken.jsonl").write_text("# Not an export")

    refused = run(*words)

    assert (refused.status, cause in refused.err) == (1, True)


def test_a_forgotten_note_does_not_return_from_its_markdown_file(run, tmp_path):
    (tmp_path / "learnings.md").write_text("- The quokka service needs a warm cache before any deploy\n")
    assert run("import", "learnings.md", "--json").json["added"] == 1
    [note] = run("notes", "--json").json

    run("forget", note["id"], "--yes")

    assert run("import", "learnings.md", "--json").json["added"] == 0
    assert b"uokka" not in bytes_on_disk()


@pytest.mark.parametrize("target", [["--project", "shop"], ["--everything"]])
def test_forget_clears_every_vault_while_the_resident_has_the_store_open(run, memory, target):
    run("remember", "The quokka is secret", "--project", "shop")
    memory.record([turn("A quokka walked in")], project="shop")
    memory.close()
    run("vault", "sync")
    run("vault", "sync", "--agent", "reviewer")
    run("export", "all.jsonl")
    run("search", "quokka")
    assert "uokka" in hook(payload("SessionStart", folder="/code/shop", source="startup"), program=UNHURRIED)

    refused = run("forget", *target)
    assert "1 project, 1 session, 1 turn and 1 note. Nothing was erased." in refused.err
    erased = run("forget", *target, "--yes")

    assert "Erased 1 project, 1 session, 1 turn, 1 note and 2 vault files." in erased.out
    assert "all.jsonl" in erased.err
    assert b"uokka" not in bytes_on_disk()
    assert run("search", "quokka", "--json").json == []
    assert stop_resident()


def test_forgetting_an_agents_user_says_whose_memory_goes(run, monkeypatch):
    monkeypatch.setattr("backstory.local.resident.start_resident", lambda: None)  # it would only cost time
    ann = ("--agent", "user:ann")
    run("remember", "The shop closes at five")
    run("remember", "Ann has a quokka", *ann)

    assert "erase all memory of user:ann for good: 1 note." in run("forget", "--everything", *ann).err
    run("forget", "--everything", "--yes", *ann)
    assert "Nothing is recorded for user:ann" in run("search", "quokka", *ann).err
    assert [note["text"] for note in run("notes", "--json").json] == ["The shop closes at five"]


def test_export_forget_and_import_work_through_the_resident(memory, tmp_path):
    note, path = memory.remember("The quokka is secret"), str(tmp_path / "all.jsonl")
    with closing(connect(Caller(), start=True, models="present")) as resident:
        assert resident.call("export", Exported, path=path).notes == 1
        assert resident.call("forget", Forgotten, id=note.id) == Forgotten(notes=1, exports=(path,))
        assert resident.call("import_export", Merged, path=path) == Merged()
    assert b"uokka" not in bytes_on_disk()
    assert stop_resident()


def test_an_import_asks_on_a_terminal_before_it_erases(run, tmp_path, monkeypatch):
    id = run("remember", "The quokka is secret", "--json").json["id"]
    run("export", "before.jsonl")
    run("forget", id, "--yes")
    run("export", "after.jsonl")
    monkeypatch.setenv("BACKSTORY_HOME", str(tmp_path / "laptop"))
    run("import", "before.jsonl")
    run("vault", "sync")

    status, screen = on_a_terminal("import", "after.jsonl", typed="n\n")
    assert (status, "has forgotten 1 note" in screen, b"uokka" in bytes_on_disk()) == (1, True, True)

    assert "Erased 1 note and 1 vault file" in run("import", "after.jsonl").out
    assert b"uokka" not in bytes_on_disk()
