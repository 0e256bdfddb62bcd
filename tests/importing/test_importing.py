import json
import shutil
import subprocess

import pytest

from backstory.importing import import_notes
from backstory.model.errors import InputError
from backstory.model.notes import Note

INSTRUCTIONS = (
    "# Shop\n\n@docs/style.md\n\n## Build\n\n- Use pnpm\n- Never use npm\n\n```sh\n# all\npnpm build\n```\n"
)
MDC = "---\ndescription: Style: React\nglobs: *.tsx\nalwaysApply: false\n---\n\nPrefer function components.\n"
LEARNINGS = """# Learnings

## 2025-03-04

- The webhook retries three times before it gives up
  - even on a 400
- Decided: keep the queue in Redis

## Flaky login test

**Date**: 2025-04-05

**Fix**: freeze the clock
"""
TASKS = """# Task log

## In progress

- Move the cart to the new API

## Backlog

- [ ] Write the changelog for the release
- [x] 2025-05-06: Rotate the keys
"""
MEM0 = [{"id": "5f1c0a52-77aa", "memory": "Likes green tea", "created_at": "2024-07-20T01:30:00-07:00"}]
# Each file, and its notes: kind or task state, text, and the day if the file states one.
SAMPLES = {
    "CLAUDE.md": (
        INSTRUCTIONS,
        {("reference", "Shop › Build\n\n- Use pnpm\n- Never use npm\n\n```sh\n# all\npnpm build\n```", None)},
    ),
    "react.mdc": (MDC, {("reference", "Style: React (for *.tsx)\n\nPrefer function components.", None)}),
    "api.mdc": (
        '---\ndescription: "The \\"v2\\" API"\nglobs:\n  - "api/**"\n  - "*.proto"\n---\nValidate input.\n',
        {("reference", 'The "v2" API (for api/**, *.proto)\n\nValidate input.', None)},
    ),
    ".claude/rules/db.md": (
        '---\npaths: ["db/**"]\n---\nMigrations only add.\n',
        {("reference", "(for db/**)\n\nMigrations only add.", None)},
    ),
    "projects/shop/memory/mocks.md": (
        "---\nname: mocks\ndescription: >-\n  On tests: never\n  mock\nmetadata:\n  type: feedback\n"
        "  modified: 2025-09-04T19:30:00.000Z\n---\nUse a real database.\n",
        {("lesson", "On tests: never mock\n\nUse a real database.", "2025-09-04")},
    ),
    "task_log.md": (
        "# Task log\n\n| Date | Task | Status |\n|---|---|---|\n| 2025-03-01 | Add the cart | ✅ Done |\n"
        "| | Add tax | In progress |\n| | Add refunds | with legal |\n",
        {
            ("done", "2025-03-01 · Add the cart", "2025-03-01"),
            ("doing", "Add tax", None),
            ("open", "Add refunds · with legal", None),
        },
    ),
    ".cursorrules": ("Write tests first.\n", {("reference", "Write tests first.", None)}),
    "MEMORY.md": (
        "The server runs Debian\n§\nSee § 4 for\nthe ports\n",
        {("fact", "The server runs Debian", None), ("fact", "See § 4 for\nthe ports", None)},
    ),
    "USER.md": (
        "Writes Go\n§\nWants it short\n",
        {("profile", "Writes Go", None), ("profile", "Wants it short", None)},
    ),
    "learnings.md": (
        LEARNINGS,
        {
            ("lesson", "The webhook retries three times before it gives up\n- even on a 400", "2025-03-04"),
            ("decision", "Decided: keep the queue in Redis", "2025-03-04"),
            ("lesson", "Flaky login test\n\n**Date**: 2025-04-05\n\n**Fix**: freeze the clock", "2025-04-05"),
        },
    ),
    "task-log.md": (
        TASKS,
        {
            ("doing", "Move the cart to the new API", None),
            ("open", "Write the changelog for the release", None),
            ("done", "2025-05-06: Rotate the keys", "2025-05-06"),
        },
    ),
    "Hosting.md": (
        "---\ntype: decision\ndate: 2025-01-02\ntags: [ops]\n---\nWe use [[Fly]].\n",
        {("decision", "Hosting\n\nWe use [[Fly]].", "2025-01-02")},
    ),
    "Billing.md": (
        "---\ntype: decision\ndate: 2025-01-02 10:00 EST\n---\nWe bill monthly.\n",
        {("decision", "Billing\n\nWe bill monthly.", "2025-01-02")},
    ),
    "mem0.json": (json.dumps({"results": MEM0}, indent=1), {("fact", "Likes green tea", "2024-07-20")}),
}
RESAVED = [
    lambda text: text.replace(" ", "\xa0"),
    lambda text: text.replace("\n", "\r\n"),
    lambda text: "\ufeff" + text.rstrip(),
    lambda text: "\n" + text.replace("\n", " \n") + "\n\n",
]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


@pytest.fixture
def notes(transport):
    return lambda **filters: transport.call("notes", list[Note], **filters)


@pytest.mark.parametrize("name", SAMPLES)
def test_each_format_gives_the_same_notes_however_it_was_saved(transport, notes, tmp_path, name):
    text, wanted = SAMPLES[name]
    for number, saved in enumerate([text, *(resave(text) for resave in RESAVED)]):
        file = write(tmp_path / str(number) / name, saved)
        import_notes(transport, file, project=f"p{number}")

        found = notes() if name == "USER.md" else notes(project=f"p{number}")
        days = {text: day for _, text, day in wanted}
        assert {
            (n.task.state if n.task else n.kind, n.text, days.get(n.text) and str(n.valid_from.date()))
            for n in found
        } == wanted
        assert name == "USER.md" or {note.evidence[0].reference for note in found} == {str(file)}
        again = import_notes(transport, file, project="renamed")
        assert (again.added, again.updated, again.unchanged) == (0, 0, len(wanted))
        assert file.read_bytes() == saved.encode()


@pytest.mark.parametrize(
    "day", ["4 March 2025", "March 4th, 2025", "2025/03/04", "04-Mar-2025", "[2025-3-4]"]
)
def test_dates_are_read_as_people_spell_them(transport, notes, tmp_path, day):
    import_notes(transport, write(tmp_path / "LEARNINGS.md", f"## {day}\n* Caches lie\n"))
    assert [(note.text, str(note.valid_from.date())) for note in notes()] == [("Caches lie", "2025-03-04")]


@pytest.mark.parametrize("name", ["learnings.md", "Hosting.md", "mem0.json"])
@pytest.mark.parametrize("fate", ["edit", "archive", "forget"])
def test_a_changed_entry_is_a_version_and_no_repeat_undoes_what_came_after(
    transport, notes, tmp_path, name, fate
):
    text = SAMPLES[name][0]
    changed = text.replace("three", "five").replace("Fly", "Render").replace("green", "black")
    file = write(tmp_path / "one" / name, text)
    import_notes(transport, file)
    for again in (changed, text, changed):
        report = import_notes(transport, write(file, again))
        assert (report.added, report.updated) == (0, 1)
    [note] = [note for note in notes() if note.version == 4]

    transport.call(fate, object, id=note.id, **({"text": "My own words"} if fate == "edit" else {}))
    before = notes(retired=True)
    import_notes(transport, file)
    import_notes(transport, shutil.copytree(file.parent, tmp_path / "moved") / name)

    assert notes(retired=True) == before


def test_a_ticked_box_closes_its_task_and_a_new_line_replaces_nothing(transport, notes, tmp_path):
    file = write(tmp_path / "task-log.md", TASKS)
    import_notes(transport, file)
    write(file, TASKS.replace("[ ]", "[x]").replace("Move the cart to the new API", "Tune the database"))

    report = import_notes(transport, file)

    assert (report.added, report.updated) == (1, 1)
    assert sorted(note.task.state for note in notes()) == ["doing", "doing", "done", "done"]


def test_claude_s_memory_takes_its_project_from_the_transcripts(transport, notes, home, tmp_path):
    folder = home / ".claude/projects/-work-wrong-name"
    write(
        folder / "s.jsonl", '{"type": "summary"}\n' + json.dumps({"cwd": str(tmp_path / "web-shop")}) + "\n"
    )
    write(folder / "memory/MEMORY.md", "# Memory\n- [Mocks](mocks.md) — no mocks\n- CI takes ten minutes\n")
    write(
        folder / "memory/mocks.md", "---\nname: mocks\nmetadata:\n  type: feedback\n---\nUse a real database"
    )
    write(home / ".claude/commands/review.md", "Review this")
    write(home / ".claude/CLAUDE.md", "- Answer briefly\n")

    report = import_notes(transport, home / ".claude")

    assert {(note.kind, note.status, note.project, note.text.split("\n")[-1]) for note in notes()} == {
        ("fact", "current", "web-shop", "CI takes ten minutes"),
        ("lesson", "current", "web-shop", "Use a real database"),
        ("rule", "pending", None, "Answer briefly"),
    }
    assert report.waiting == 1
    (folder / "s.jsonl").unlink()
    assert "names its project" in import_notes(transport, folder / "memory", dry_run=True).warnings[0]


def test_a_repository_gives_its_agents_files_and_no_rule(transport, notes, tmp_path):
    top = tmp_path / "shop"
    subprocess.run(["git", "init", "-q", top], check=True)
    long = "# Rules\n" + "".join(f"- Always do thing number {n}\n" for n in range(600))
    for name, text in {"CLAUDE.md": long, "AGENTS.md": long, ".cursor/rules/a.mdc": MDC}.items():
        write(top / name, text)
    for name in ("README.md", "node_modules/x/CLAUDE.md"):
        write(top / name, "Not memory")

    planned = import_notes(transport, top, dry_run=True)
    assert notes() == []
    report = import_notes(transport, top)

    assert report.files == {"instructions": 2, "Cursor rules": 1}
    assert "Other markdown files: 1." in report.warnings[0]
    assert planned.added == report.added == len(notes())
    assert {(note.kind, note.project) for note in notes()} == {("reference", "shop")}
    assert max(len(note.text) for note in notes()) < 4200
    assert sum(note.text.count("Always do") for note in notes()) == 600


def test_a_bad_file_in_a_folder_costs_only_itself_and_secrets_stay_out(transport, notes, tmp_path):
    write(tmp_path / "a.md", "# Keys\n<private>\n" + "hidden\n\n" * 900 + "</private>")
    write(tmp_path / ".obsidian/b.md", "Settings")
    write(tmp_path / "learnings.md", "- fine\n\n## 01/02/2025\n- Caches lie\n")

    [failure] = import_notes(transport, tmp_path).failures.values()

    assert "learnings.md, line 3: '01/02/2025' is ambiguous" in failure
    assert [note.text for note in notes()] == ["# Keys\n[private]"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[{"memory": "a"},\n', "line 2: It is not JSON"),
        ('{"name": "package"}', "no mem0 export"),
        ('[{"memory": "a"}, {"id": 2}]', "Record 2 has no text"),
        ('[{"memory": "a", "created_at": "soon"}]', "Record 1: 'soon' is not a date"),
        ("[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value[:16],
)
def test_a_damaged_mem0_export_imports_nothing(transport, notes, tmp_path, text, said):
    with pytest.raises(InputError, match=said):
        import_notes(transport, write(tmp_path / "export.json", text))
    assert notes() == []
