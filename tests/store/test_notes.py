import pytest
from sqlalchemy import event

from backstory import ConflictError, Memory
from backstory.model.note_files import Entry


def add(transport, numbers, project):
    entries = [Entry(f"Service {number} listens on its own port", "fact") for number in numbers]
    transport.call("import_entries", object, source=f"{numbers}.md", entries=entries, project=project)


def steps_of(transport, work):
    """SQLite's own count of its steps, which a busy machine does not change."""
    steps, engine = [], transport.context.store._backend._engine

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    event.listen(engine, "checkout", count)
    work()
    event.remove(engine, "checkout", count)
    engine.dispose()
    return len(steps)


@pytest.mark.parametrize("project", ["shop", None])
def test_importing_a_note_costs_no_more_among_many(transport, project):
    add(transport, range(10), project)
    among_few = steps_of(transport, lambda: add(transport, range(10, 30), project))
    add(transport, range(30, 400), project)

    assert steps_of(transport, lambda: add(transport, range(400, 420), project)) < 1.3 * among_few


def test_repeats_and_taken_paths_are_known_after_an_edit_a_rename_and_an_import(memory, tmp_path):
    note = memory.remember("Deploys go to Heroku", project="shop")
    memory.edit(note.id, "Deploys go to Fly.io", path="projects/shop/Übersicht.md")
    memory.rename_project("shop", "store")

    with Memory.open(tmp_path / "laptop") as laptop:
        laptop.import_export(memory.export(tmp_path / "memory.jsonl").path)
        for side in (memory, laptop):
            assert side.remember("Deploys go to Fly.io", project="store").id == note.id
            with pytest.raises(ConflictError):
                side.remember("Another", path="projects/store/übersicht.md")
