import gzip
import hashlib
import json
import random
import stat
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import pytest
from sqlalchemy import Table, select, update

from backstory import BackstoryError, InputError
from backstory.model.history import SessionSource, Todo, Turn
from backstory.model.notes import Task
from backstory.model.projects import Place
from backstory.model.results import Brief, Merged
from backstory.store import schema
from backstory.store.schema import access, code, dreams, sign_ins
from tests.machines import machines  # noqa: F401
from tests.turns import turn

SHOP = Place("shop", "/code/shop", "git.example/team/shop", "a" * 40, "/code/shop-fix")
SECRET = "ghp_" + "k3Jd9sLq2Zx8Vb1Nm5Tr7Yw4Pc6Hf0Ga2Ue9"

# Made again by an import, or about this machine alone. All else must survive one.
DERIVED_TABLES = {"passages", "removed_passages", "terms", "vectors", "counters", "sources"}
# A server's records, what dreams have read and proposed, and maps of checkouts stay with their store.
DERIVED_TABLES |= {
    table.name
    for module in (access, code, dreams, sign_ins)
    for table in vars(module).values()
    if isinstance(table, Table)
}
DERIVED_COLUMNS = {"id", "revision"}


@pytest.fixture
def desk(machines):  # noqa: F811
    return machines.new()


@pytest.fixture
def laptop(machines):  # noqa: F811
    return machines.new()


@pytest.fixture
def full(desk):
    """Has a value in every column."""
    now, reviewer = desk.transport.context.clock(), desk.acting(agent="reviewer")
    source = SessionSource(
        "codex", "one", "/code/shop", title="Fix the cart", interactive=True, parent="zero"
    )
    said = {"time": now, "branch": "fix", "model": "large"}
    failed = {"exit_code": 2, "output": "ModuleNotFoundError: No module named 'cart'"}
    turns = [
        Turn("1", "prompt", "user", "Why is the basket total wrong? 日本語\u2028too", **said),
        Turn("2", "command", "assistant", "pytest", **said, **failed),
        Turn("3", "edit", "subagent", "", thread="helper", files=("src/cart.py",), diff="-a\n+b", **said),
        Turn("4", "todo", "assistant", "", todos=(Todo("Round once", "pending"),), **said),
    ]
    reviewer.capture(session=source, turns=turns, project=SHOP)
    reviewer.record_state(
        client="codex", session="one", steps=[{"action": "put", "name": "a", "value": "AP8="}]
    )
    cited = [{"kind": "file", "reference": "fly.toml", "hash": "abc"}]
    old = desk.remember(text="Deploys go to Heroku", project="shop", subject="host", evidence=cited)
    new = desk.remember(text="Deploys go to Fly.io", supersedes=old.id, reasons=["cost"], rejected=["Render"])
    desk.restore(id=old.id)
    desk.supersede(id=old.id, by=new.id)
    desk.outcome(id=new.id, worked=True)
    desk.mark_injected(client="codex", session="one", moment="start", brief=Brief(new.text, {new.id: "why"}))
    desk.remember(text="Ship it", kind="task", task=Task("blocked", "Ask", ("legal",), "codex"))
    desk.remember(text="Use tabs", kind="rule", author="agent", supersedes=new.id)
    reviewer.remember(text="Read the tests first", layer="agent", expires=now + timedelta(days=9))
    desk.forget(id=desk.remember(text="A mistake").id)
    return desk


def rows_of(machine, table):
    """With the key or name of what each row id points to."""
    columns, joined = [], table
    for column in table.columns:
        for parent in (key.column.table for key in column.foreign_keys):
            joined = joined.outerjoin(parent)
            column = next(parent.c[name] for name in ("key", "name", "time") if name in parent.c)
        columns += [column] * (column.name not in DERIVED_COLUMNS)
    with machine.store.read() as connection:
        rows = connection.execute(select(*columns).select_from(joined))
        return columns, sorted((row for row in rows if "export" not in row), key=repr)


def test_every_column_is_carried_or_declared_derived(full, laptop):
    laptop.takes(full)

    for table in (table for name, table in schema.metadata.tables.items() if name not in DERIVED_TABLES):
        columns, rows = rows_of(full, table)
        unfilled = [column.name for n, column in enumerate(columns) if not any(row[n] for row in rows)]
        assert (table.name, unfilled) == (table.name, []), "export it and fill it in `full`, or declare it"
        assert rows_of(laptop, table)[1] == rows


def test_an_imported_store_lists_alike_and_is_searchable(full, laptop):
    assert laptop.takes(full) == Merged(projects=1, sessions=1, turns=4, notes=5, events=2)

    assert laptop.listing() == full.listing()
    assert laptop.acting(agent="reviewer").listing() == full.acting(agent="reviewer").listing()
    assert laptop.status().unembedded == 0
    assert laptop.search(query="basket total")[0].source_id == "1"
    assert laptop.takes(full) == full.takes(full) == full.takes(laptop) == Merged()


def test_a_role_and_another_owner_export_only_what_they_see(full):
    full.remember(text="I like terse replies", kind="profile")

    assert "Read the tests first" in Path(full.exported()).read_text(encoding="utf-8")
    assert "Read the tests first" not in Path(full.acting(agent="tester").exported()).read_text(
        encoding="utf-8"
    )
    seen = Path(full.acting(owner="other").exported()).read_text(encoding="utf-8")
    assert ["Fly.io" in seen, "terse" in seen, "tests first" in seen] == [True, False, False]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no file modes")
def test_an_export_is_owner_only_and_packed_by_its_name(full):
    path = Path(full.exported("memory.JSONL.GZ"))

    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert json.loads(gzip.decompress(path.read_bytes()).splitlines()[0])["format"] == 1


def test_a_failed_export_leaves_the_earlier_file(full):
    path = Path(full.exported())
    before = path.read_bytes()
    with full.store.write() as connection:
        connection.exec_driver_sql("DROP TABLE event_subjects")

    with pytest.raises(BackstoryError):
        full.exported()

    assert path.read_bytes() == before
    assert list(path.parent.glob(".*")) == []


def test_an_export_inside_the_data_folder_is_refused(desk, monkeypatch):
    monkeypatch.setenv("BACKSTORY_HOME", str(desk.folder))  # a server's client knows only its own
    with pytest.raises(InputError, match="own folder"):
        desk.export(path=str(desk.folder / "backstory.db"))


def resealed(data):
    *lines, end = data.splitlines(keepends=True)
    body = b"".join(lines)
    return body + json.dumps(json.loads(end) | {"sha256": hashlib.sha256(body).hexdigest()}).encode()


def with_event(data, kind, details, amount=None):
    """The first event becomes this one."""
    records = [json.loads(line) for line in data.splitlines()]
    event = next(record for record in records if record["type"] == "event")
    event.update(kind=kind, details=details, amount=amount)
    return resealed(b"".join(json.dumps(record).encode() + b"\n" for record in records))


TOLD = {"client": "codex", "moment": "start"}
DAMAGES = [
    (lambda data: b"", "does not begin"),
    (lambda data: data[:-200], "cut short"),
    (lambda data: b"".join(data.splitlines(keepends=True)[:-1]), "closing record is missing"),
    (lambda data: data.replace(b"Heroku", b"Herokv"), "checksum"),
    (lambda data: data + data, "does not hold"),
    (lambda data: data.decode().encode("utf-16"), "UTF-8"),
    (lambda data: gzip.compress(data)[:-4], "unpacked"),
    (lambda data: data.replace(b'"format":1', b'"format":2'), "upgrade Backstory"),
    (lambda data: resealed(data.replace(b'"shared/ship', b'"../ship')), "path"),
    (lambda data: resealed(data.replace(b'"kind":"task"', b'"kind":"chore"')), "line"),
    (lambda data: resealed(data.replace(b'"name":"shop"', b'"name":"blog"')), "does not list"),
    (lambda data: with_event(data, "injected", TOLD | {"brief": {"text": "a", "tokens": 2**62}}), "tokens"),
    (lambda data: with_event(data, "injected", TOLD | {"brief": {"text": "a", "size": 1}}), "size"),
    (lambda data: with_event(data, "dream", {}, 1e308), "amount"),
    (lambda data: with_event(data, "outcome", {}), "needs an amount"),
    (lambda data: with_event(data, "pause", {}), "paused"),
    (lambda data: with_event(data, "mute", {"id": [], "muted": True}), "id"),
    (lambda data: with_event(data, "wrap-up", {}), "mark"),
    (lambda data: with_event(data, "export", {}), "path"),
]


def test_a_damaged_export_imports_nothing(full, laptop):
    path = Path(full.exported())
    sound = path.read_bytes()
    laptop.status()  # over HTTP, the first call makes a key
    before = laptop.bytes()

    for damage, cause in DAMAGES:
        path.write_bytes(damage(sound))
        with pytest.raises(InputError, match=f"{cause}.*Nothing was imported"):
            laptop.import_export(path=str(path))
        assert laptop.bytes() == before, cause


def test_an_export_saved_again_by_an_editor_still_imports(full, laptop):
    path = Path(full.exported())
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")

    laptop.import_export(path=str(path))

    assert laptop.listing() == full.listing()


def test_export_and_import_both_redact(full, laptop):
    with full.store.write() as connection:
        for table in (schema.turns, schema.notes, schema.note_versions):
            connection.execute(update(table).values(text=table.c.text + f" {SECRET}"))
    path = Path(full.exported())
    assert SECRET.encode() not in path.read_bytes()
    versions = [note.version for note in full.notes(retired=True)]
    full.import_export(path=str(path))
    assert [note.version for note in full.notes(retired=True)] == versions

    path.write_bytes(resealed(path.read_bytes().replace(b"[redacted]", SECRET.encode())))
    laptop.import_export(path=str(path))

    assert SECRET.lower().encode() not in laptop.bytes()


def test_odd_names_that_a_store_takes_can_be_imported(desk, laptop):
    for ending in "ab":
        desk.remember(text="𠀀" * 60 + ending, project=f"token {SECRET}")

    assert laptop.takes(desk).notes == 2
    assert SECRET.encode() not in Path(desk.exported()).read_bytes()


def exchange(one, other):
    """Each takes what the other had before, as when two files cross in the post."""
    files = one.exported(), other.exported()
    one.import_export(path=files[1])
    other.import_export(path=files[0])


@pytest.fixture
def common(desk, laptop):
    note = desk.remember(text="Deploys go to Heroku", project="shop")
    laptop.takes(desk)
    return note.id


def test_a_note_edited_on_both_keeps_every_write(desk, laptop, common):
    desk.edit(id=common, text="first")
    laptop.edit(id=common, text="second")
    desk.edit(id=common, text="third")

    exchange(desk, laptop)

    assert [one.text for one in laptop.history(id=common)][1:] == ["first", "second", "third"]
    assert desk.listing() == laptop.listing()
    assert [hit.text for hit in laptop.search(query="third")] == ["third"]


def test_clashing_paths_keep_both(desk, laptop):
    older = laptop.remember(text="one", path="shared/Plan.md")
    newer = desk.remember(text="two", path="shared/plan.md")

    exchange(desk, laptop)

    assert [note.path for note in desk.notes()] == [f"shared/plan-{newer.id[2:]}.md", older.path]
    assert desk.listing() == laptop.listing()


def test_of_two_successors_the_later_stands(desk, laptop, common):
    desk.remember(text="Render", supersedes=common)
    later = laptop.remember(text="Fly.io", supersedes=common)
    desk.edit(id=common, text="Deploys went to Heroku")

    exchange(desk, laptop)

    assert desk.show(id=common).note.superseded_by == later.id
    assert desk.texts() == ["Fly.io", "Render"]
    assert desk.listing() == laptop.listing()


def test_an_edit_on_one_side_does_not_undo_a_supersede(desk, laptop, common):
    desk.remember(text="Fly.io", supersedes=common)
    laptop.edit(id=common, text="Deploys go to Heroku EU")

    exchange(desk, laptop)

    assert desk.texts() == laptop.texts() == ["Fly.io"]


def test_opposite_supersedes_make_no_cycle(desk, laptop, common):
    other = desk.remember(text="Fly.io", project="shop").id
    laptop.takes(desk)
    desk.supersede(id=other, by=common)
    laptop.supersede(id=common, by=other)

    exchange(desk, laptop)

    assert desk.texts() == ["Fly.io"]
    assert desk.listing() == laptop.listing()


def test_projects_are_matched_by_aliases_and_not_by_name(desk, laptop):
    desk.remember(text="ours", project=SHOP)
    laptop.remember(text="also ours", project=Place("store", "/src/store", SHOP.remote))
    laptop.remember(text="theirs", project=Place("shop", "/code/shop", "git.example/rival/shop"))

    exchange(desk, laptop)

    assert desk.texts(project="shop") == laptop.texts(project="store") == ["also ours", "ours"]
    assert {note.path for note in laptop.notes(project="store")} == {
        "projects/store/ours.md",
        "projects/store/also-ours.md",
    }
    assert desk.takes(laptop) == laptop.takes(desk) == Merged()


def test_a_rename_and_a_merge_travel(desk, laptop, common):
    desk.record(turns=[turn("hello")], project="cart")
    laptop.takes(desk)
    laptop.remember(text="Only here", project="cart")
    desk.rename_project(project="shop", name="store")
    desk.merge_projects(project="cart", into="store")

    exchange(desk, laptop)

    assert [project.name for project in laptop.projects()] == ["store"]
    assert (desk.sessions(), desk.notes()) == (laptop.sessions(), laptop.notes())


def test_a_long_session_arrives_in_parts(desk, laptop, monkeypatch):
    monkeypatch.setattr("backstory.operations.arriving.BATCH", 3)
    desk.record(turns=[turn(f"remark {n}", session=f"s{n // 8}") for n in range(20)])

    assert laptop.takes(desk) == Merged(sessions=3, turns=20)
    assert laptop.show(id="s1").turns == desk.show(id="s1").turns
    assert laptop.listing() == desk.listing()


def test_past_pauses_are_carried_and_a_running_one_is_not(desk, laptop):
    desk.pause(paused=True)
    whispered = Turn("1", "prompt", "user", "off the record", desk.transport.context.clock())
    desk.pause(paused=False)
    desk.pause(paused=True)

    laptop.takes(desk)

    assert not laptop.status().paused
    assert laptop.capture(session=SessionSource("codex", "one"), turns=[whispered]).added == 0


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.thorough) for seed in (1, 2))])
def test_two_machines_converge_whatever_each_did(desk, laptop, seed):
    dice = random.Random(seed)
    for step in range(70):
        machine, other = dice.sample([desk, laptop], 2)
        ids = [note.id for note in machine.notes(retired=True)] or ["none"]
        id, text, project = dice.choice(ids), f"words {dice.randint(1, 9)}", dice.choice([None, "shop"])
        now = machine.transport.context.clock()
        turns = [turn(f"remark {step}", session=f"{project}{step % 2}", time=now)]
        said = [one.id for session in machine.sessions() for one in machine.show(id=session.key).turns]
        operation, arguments = dice.choice(
            [("remember", {"text": text, "project": project, "subject": dice.choice([None, "host"])})] * 3
            + [("import_export", {})] * 2
            + [
                ("remember", {"text": text, "supersedes": id}),
                ("supersede", {"id": id, "by": dice.choice(ids)}),
                ("edit", {"id": id, "text": text}),
                ("edit", {"id": id, "path": f"shared/{dice.choice('ab')}.md"}),
                (dice.choice(["archive", "restore"]), {"id": id}),
                ("outcome", {"id": id, "worked": dice.random() < 0.5}),
                ("record", {"turns": turns, "project": project}),
                (
                    "forget",
                    dice.choice([{"id": id}, {"id": dice.choice(said or ids)}] * 3 + [{"project": "shop"}]),
                ),
            ]
        )
        if operation == "import_export":
            machine.takes(other)
        else:
            with suppress(BackstoryError):
                getattr(machine, operation)(**arguments)

    desk.takes(laptop)
    laptop.takes(desk)
    desk.takes(laptop)

    assert desk.listing() == laptop.listing()
    assert laptop.takes(desk) == desk.takes(laptop) == Merged()
