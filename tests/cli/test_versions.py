from datetime import UTC, datetime, timedelta

import pytest

from backstory.cli.times import typed_deadline


def test_a_note_is_edited_compared_retired_and_restored(run):
    id = run("remember", "Use npm", "--reason", "it is there", "--expires", "30d", "--json").json["id"]
    edited = run("edit", id, "Use pnpm", "--expires", "never", "--reason", "", "--json").json
    assert (edited["version"], edited["expires"], edited["reasons"]) == (2, None, [])
    assert "-Use npm\n-Because: it is there\n+Use pnpm" in run("diff", id).out
    stale = run("edit", id, "Use yarn", "--version", 1)
    assert (stale.status, "Use pnpm" in stale.err) == (1, True)
    assert "archived" in run("archive", id).out
    assert run("notes", "--json").json == []
    assert run("restore", id, "--version", 1, "--json").json["text"] == "Use npm"
    assert run("history", id).out.count("version") == 4
    assert "it is there" in run("show", id).out


def test_notes_answers_on_both_clocks(run):
    run("remember", "Heroku", "--subject", "host", "--valid-from", "2024-01-01")
    assert "supersedes" in run("remember", "Fly.io", "--subject", "host").out
    assert [note["text"] for note in run("notes", "--as-of", "2024-03-01", "--json").json] == ["Heroku"]
    assert run("notes", "--known-at", "2024-03-01", "--json").json == []


def test_the_editor_loses_nothing_when_another_writer_was_quicker(run, memory, monkeypatch):
    note = memory.remember("one")
    monkeypatch.setattr("backstory.cli.versions.can_ask", lambda: True)
    monkeypatch.setattr("click.edit", lambda *_, **__: memory.edit(note.id, "two") and "my long edit")
    ran = run("edit", note.id)
    assert (ran.status, ran.out, memory.show(note.id).note.text) == (1, "my long edit\n", "two")


@pytest.mark.parametrize(
    ("text", "days"), [("3d", 3), ("In 2 weeks", 14), ("Tomorrow", 1), ("monday", 5), ("2 days ago", -2)]
)
def test_a_deadline_counts_forwards(text, days):
    wednesday = datetime(2025, 1, 8, 12).astimezone()
    assert typed_deadline(
        text, wednesday.astimezone(UTC)
    ).astimezone().date() == wednesday.date() + timedelta(days)
