from datetime import UTC, datetime

import pytest

from backstory.model.notes import Task

RESAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "bom": lambda text: "\ufeff" + text,
    "trailing blanks": lambda text: text.replace("\n", "  \n") + "\n\n",
    "blank lines": lambda text: "\n" + text.replace("---\n", "---\n\n"),
    "no last newline": str.rstrip,
    "quoted": lambda text: text.replace("kind: decision", "\"kind\": 'decision'"),
    "capitals": lambda text: text.replace("kind: decision", "Kind: Decision").replace("id:", "ID:"),
    "reordered": lambda text: text.replace("kind: decision\n", "").replace("id:", "kind: decision\nid:"),
    "unindented": lambda text: text.replace("  - ", "- "),
    "date": lambda text: text.replace("2099-03-04", "4 March 2099"),
    "decomposed": lambda text: text.replace("é", "e\u0301"),
    "pasted": lambda text: text.replace("kind: ", "kind:\xa0"),
    "empty keys": lambda text: text.replace("kind:", "tags:\nrejected: []\nsupersedes:\nkind:"),
}


def test_a_file_that_was_only_saved_again_makes_no_version_and_is_left_as_it_is(vault):
    end = datetime(2099, 3, 4, tzinfo=UTC)
    note = vault.note("Café\n\n- one\n- two", kind="decision", reasons=["no", "Né: 1.10"], expires=end)
    clean = vault.read(note)
    for name, resave in RESAVED.items():
        assert resave(clean) != clean, name
        vault.write(note, resave(clean))
        vault.sync()
        assert vault.now(note).version == 1, name
        if name not in ("capitals", "date", "decomposed"):
            assert (vault.root / note.path).read_bytes() == resave(clean).encode(), name


def test_front_matter_is_read_as_it_was_typed(vault):
    vault.sync()
    vault.write(
        "shared/ship.md",
        "---\nKind: Task\nstate: In Progress  # since Monday\nnext-step: Review pull request #12\n"
        "blockers: [no, 1.10]\nholder: 007\nreasons:\n- Cheap: no servers\n- 2026-01-02\n---\nShip it",
    )
    vault.sync()

    [note] = vault.call("notes")
    assert note.task == Task("doing", "Review pull request #12", ("no", "1.10"), "007")
    assert note.reasons == ("Cheap: no servers", "2026-01-02")


@pytest.mark.parametrize(
    "link", ['"[[shared/old]]"', "[[Old]]", '["[[old|the old way]]"]', "shared/old.md", "ID"]
)
def test_supersedes_can_be_typed_and_taken_back(vault, link):
    old = vault.note("Heroku", path="shared/old.md")
    link = link.replace("ID", old.id)
    vault.write("shared/new.md", f"---\nsupersedes: {link}\n---\nFly.io")
    vault.sync()
    assert vault.current() == {"shared/new.md": "Fly.io"}
    assert 'superseded_by: "[[shared/new]]"' in vault.read(old)

    vault.edit("shared/new.md", 'supersedes:\n  - "[[shared/old]]"\n', "")
    vault.sync()
    assert len(vault.current()) == 2


def test_links_follow_a_move_and_a_cycle_changes_nothing(vault):
    old = vault.note("Heroku")
    new = vault.note("Fly.io", supersedes=old.id)
    (vault.root / old.path).rename(vault.root / "shared/before.md")
    vault.sync()
    assert "[[shared/before]]" in vault.read(new)

    vault.edit("shared/before.md", "---\nHeroku", f"supersedes: {new.id}\n---\nRender")
    assert "cycle" in vault.sync(errors=1).errors[0]
    assert vault.now(old).text == "Heroku"


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("kind: fact", "kind: fact: true", "line 3: The front matter is not YAML"),
        ("kind: fact", "kind: fakt", "line 3: `kind` must be one of"),
        ("kind: fact", "kind: fact\nkind: rule", "line 4: This key is given twice"),
        ("kind: fact", "kind: task\nstate: maybe", "line 4: `state` must be one of"),
        ("kind: fact", "a: &a [x]\nb: *a", "line 4: Aliases are not read"),
        ("kind: fact", "a: " + "[" * 20 + "]" * 20, "line 3: The front matter is nested"),
        ("kind: fact", "expires: 01/02/2099", "line 3: '01/02/2099' is ambiguous"),
        ("kind: fact", "expires: Friday", "line 3: 'Friday' lacks a year"),
        ("kind: fact", "supersedes: ../../outside", "line 3: A link in `supersedes` names no note"),
        ("---\nA fact", "A fact", "line 1: The front matter never ends"),
        ("A fact", "", "needs some text"),
    ],
    ids=lambda value: value[:24],
)
def test_a_broken_file_is_named_and_costs_nothing(vault, old, new, said):
    note, other = vault.note("A fact"), vault.note("Other")
    broken = vault.read(note).replace(old, new)
    (vault.root / note.path).unlink()
    vault.write("shared/moved.md", broken)
    vault.edit(other, "Other", "Another")

    [error] = vault.sync(errors=1).errors

    assert error.startswith("shared/moved.md") and said in error
    assert vault.current() == {note.path: "A fact", other.path: "Another"}
    assert vault.read("shared/moved.md") == broken and not (vault.root / note.path).exists()


def test_another_encoding_is_named(vault):
    note = vault.note("Café")
    clean = vault.read(note)
    for encoding in ("utf-16", "cp1252"):
        vault.write(note, clean.encode(encoding))
        assert "Save it as UTF-8" in vault.sync(errors=1).errors[0]


def test_a_private_note_is_not_shared_by_a_move_out_of_its_folder(vault):
    note = vault.note("I am left-handed", layer="user")
    (vault.root / note.path).rename(vault.root / "hands.md")
    assert "is not under user/" in vault.sync(errors=1).errors[0]
    assert vault.now(note).path == note.path


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2099-03-04", "2099-03-04T23:59:59.999999+00:00"),
        ("4 March 2099", "2099-03-04T23:59:59.999999+00:00"),
        ("2099-03-04T00:00:00Z", "2099-03-04T00:00:00+00:00"),
        ("June 2099", "2099-06-30T23:59:59.999999+00:00"),
        ("4 March 2099 10:00 GMT+2", "2099-03-04T08:00:00+00:00"),
    ],
)
def test_a_note_holds_through_the_day_on_which_it_expires(vault, typed, meant):
    note = vault.note("The freeze is on")
    vault.edit(note, "kind: fact", f"kind: fact\nexpires: {typed}")
    vault.sync()

    assert vault.now(note).expires.isoformat() == meant
    assert vault.sync().edited == []


def test_an_edit_of_the_status_is_undone_aloud(vault):
    note = vault.note("The freeze is on")
    vault.edit(note, "freeze", "thaw")
    assert vault.sync().warnings == []
    vault.edit(note, "status: current", "status: archived")

    [warning] = vault.sync().warnings

    assert warning.startswith(note.path) and "Delete the file" in warning
    assert "status: current" in vault.read(note) and vault.sync().warnings == []
