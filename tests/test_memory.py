import pytest

from backstory import ConflictError, Memory


def test_tasks_outcomes_and_a_wrap_up(memory):
    task = memory.add_task("Move the cart to Redis", project="shop", next_step="Add the client")
    memory.claim_task(task.id, "codex")
    with pytest.raises(ConflictError):
        memory.claim_task(task.id, "cursor")
    assert memory.update_task(task.id, state="done", holder="codex").task.state == "done"
    assert (memory.tasks(), len(memory.tasks(closed=True))) == ([], 1)

    [lesson] = memory.wrap_up(learned=["Redis needs a password in staging"], project="shop").notes
    assert memory.outcome(lesson.id, worked=True).standing == pytest.approx(0.2)


def test_search_answers_for_another_time(memory):
    memory.remember("Deploys go to Heroku", subject="deploys", valid_from="2024-01-01")
    memory.remember("Deploys go to Fly.io", subject="deploys", valid_from="2024-06-01")
    assert [hit.text for hit in memory.search("deploys", as_of="2024-03-01")] == ["Deploys go to Heroku"]
    assert memory.search("deploys", known_at="2024-03-01") == []
    assert "Fly.io" in memory.suggest("Where do the deploys go?")
    assert memory.suggest("thanks") == ""


def test_projects_are_renamed_merged_carried_and_forgotten(memory, tmp_path):
    for project in ("shop", "store"):
        memory.remember(f"The {project} sells hats", project=project)
    memory.rename_project("shop", "hats")
    assert memory.merge_projects("store", "hats").notes == 2
    memory.export(tmp_path / "export.jsonl")

    with Memory.open(tmp_path / "other") as other:
        other.import_export(tmp_path / "export.jsonl")
        assert [project.name for project in other.projects()] == ["hats"]
        assert other.notes() == memory.notes()
        assert other.forget(project="hats").notes == 2


def test_notes_are_imported_and_edited_as_files(memory, tmp_path):
    (tmp_path / "learnings.md").write_text("- The cache must be cleared after a deploy\n", encoding="utf-8")
    assert memory.import_notes(tmp_path / "learnings.md", project="shop").added == 1
    [note] = memory.notes()

    memory.sync_vault(tmp_path / "vault")
    file = tmp_path / "vault" / note.path
    file.write_text(file.read_text(encoding="utf-8").replace("a deploy", "a release"), encoding="utf-8")

    assert memory.sync_vault().edited == [note.path]
    assert memory.notes()[0].text == "The cache must be cleared after a release"
