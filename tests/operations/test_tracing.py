import itertools
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import insert, select

from backstory import InputError
from backstory.model.history import SessionSource, Turn
from backstory.model.results import Recorded
from backstory.repositories.places import locate
from backstory.store.files import turns_touching
from backstory.store.schema import evidence, notes

_ticks = itertools.count()


def step(form, text, **fields):
    tick = next(_ticks)
    time = datetime(2025, 3, 2, tzinfo=UTC) + timedelta(minutes=tick)
    return Turn(f"u{tick}", form, "user" if form == "prompt" else "assistant", text, time, **fields)


def edit(path, **fields):
    return step("edit", path, files=(path,), **fields)


@pytest.fixture
def worked(transport):
    def capture(folder, *turns, remote="https://example.org/acme/shop"):
        source = SessionSource("codex", f"s{next(_ticks)}", folder)
        transport.call("capture", Recorded, session=source, turns=list(turns), project=locate(folder, remote))

    return capture


def texts(found):
    return [origin.text for origin in found.origins]


def test_each_change_comes_with_its_own_request_and_the_agents_account(worked, memory):
    worked(
        "/home/a/shop",
        step("prompt", "Tidy the README, it has grown far too long"),
        edit("/home/a/shop/README.md"),
        step("prompt", "Webhooks get lost when the bank is slow to answer"),
        step("reply", "I could add retries."),
        step("prompt", "yes, do it"),
        edit("/home/a/shop/src/retry.py"),
        edit("/home/a/shop/src/retry.py"),
        step("reply", "retry.py now tries three times."),
        step("prompt", "Add a backoff"),
        edit("/home/a/shop/src/retry.py", thread="helper"),
        step("read", "", files=("/home/a/shop/src/retry.py",)),
    )

    later, earlier = memory.why("src/retry.py", project="shop").origins

    assert later.text == "Add a backoff"
    assert [quote.text for quote in earlier.asked] == [earlier.text, "yes, do it"]
    assert earlier.text == "Webhooks get lost when the bank is slow to answer"
    assert earlier.said.text == "retry.py now tries three times."
    assert memory.why("retry.py", limit=1).origins == (later,)
    assert memory.why("retry.py", limit=1).more


def test_a_file_is_one_across_worktrees_and_machines_and_no_namesake_answers_for_it(worked, memory):
    places = {
        "here": ("/home/a/shop", "/home/a/shop/src/a/util.py"),
        "relative": ("/home/a/shop", "src/a/util.py"),
        "subfolder": ("/home/a/shop/src", "a/util.py"),
        "worktree": ("/home/a/shop/.claude/worktrees/x", "/home/a/shop/.claude/worktrees/x/src/a/util.py"),
        "beside": ("/home/a/shop", "/home/a/shop-review/src/a/util.py"),
        "windows": ("C:\\code\\shop", "c:\\code\\shop\\src\\a\\util.py"),
        "subfolder elsewhere": ("/Users/b/shop/src", "/Users/b/shop/src/a/util.py"),
    }
    others = {
        "b": ("/home/a/shop", "/home/a/shop/src/b/util.py"),
        "deeper": ("/home/a/shop", "/home/a/shop/vendor/src/a/util.py"),
        "outside": ("/home/a/shop", "/opt/library/src/a/util.py"),
    }
    for name, (folder, path) in (places | others).items():
        worked(folder, step("prompt", name), edit(path))
    worked(
        "/home/a/blog", step("prompt", "blog"), edit("src/a/util.py"), remote="https://example.org/acme/blog"
    )
    worked("/home/a", step("prompt", "from above"), edit("shop/src/a/util.py"), remote=None)

    expected = ["from above", *reversed(places)]
    assert texts(memory.why("src/a/util.py", project="shop")) == expected
    assert texts(memory.why("/home/a/shop/src/a/util.py")) == expected
    assert texts(memory.why("b/util.py", project="shop")) == ["b"]
    with pytest.raises(InputError, match=r"Several files.*src/b/util\.py"):
        memory.why("util.py", project="shop")


def test_notes_that_name_the_file_or_cite_its_change_are_listed(worked, memory, transport):
    worked("/home/a/shop", step("prompt", "change"), edit("src/a/util.py"), edit("src/b/util.py"))
    [change] = memory.why("src/a/util.py").origins
    for other in (
        "Keep src/b/util.py small",
        "util.py is a poor name",
        "See src/a/util.pyi",
        "src/a/my_util.py",
    ):
        memory.remember(other, project="shop")
    memory.remember("src/a/util.py is vendored", project="blog")
    old = memory.remember("Dates are parsed in `src/a/util.py`.", kind="decision", project="shop")
    new = memory.remember("a/util.py no longer parses dates", kind="decision", supersedes=old.id)
    citing = memory.remember("Parse dates at the edge", kind="lesson", project="shop")
    with transport.context.store.write() as connection:
        note_id = connection.scalar(select(notes.c.id).where(notes.c.key == citing.id))
        connection.execute(insert(evidence).values(note_id=note_id, kind="turn", reference=change.id))

    found = memory.why("src/a/util.py", project="shop").origins

    assert [(origin.id, origin.status) for origin in found] == [
        (citing.id, "current"),
        (new.id, "current"),
        (old.id, "superseded"),
        (change.id, None),
    ]


@pytest.mark.parametrize(
    ("file", "count"),
    [("util.py", 3), ("./a/util.py", 2), ("src/a/util.py", 1), ("A/util.py", 0), ("_/util.py", 0)],
)
def test_turns_are_selected_by_whole_parts_of_a_path(worked, transport, file, count):
    worked("/shop", edit("a/util.py"), edit("C:\\shop\\src\\a\\util.py"), edit("/shop/data/util.py"))

    with transport.context.store.read() as connection:
        assert len(connection.scalars(turns_touching(file)).all()) == count
