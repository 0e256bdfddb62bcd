import pytest

from backstory import ConflictError, InputError, Memory, NotFoundError
from backstory.model.notes import Note


@pytest.mark.parametrize(
    ("options", "path"),
    [
        ({"project": "shop"}, "projects/shop/use-pnpm.md"),
        ({}, "shared/use-pnpm.md"),
        ({"kind": "profile", "project": "shop"}, "user/use-pnpm.md"),
        ({"project": "../../etc"}, "projects/etc/use-pnpm.md"),
    ],
)
def test_a_path_shows_the_scope(memory, options, path):
    note = memory.remember("Use pnpm!", **options)
    assert note.path == path
    assert memory.show(path).note == note


def test_an_exact_repeat_is_one_note_and_a_near_one_gets_its_own_path(memory):
    first = memory.remember("Use pnpm", project="shop")
    assert memory.remember(" Use pnpm\n", project="shop") == first
    assert memory.remember("Use pnpm!", project="shop").path != first.path


def test_a_superseded_note_is_kept_and_points_to_its_successor(memory):
    old = memory.remember("Deploys go to Heroku", kind="decision", project="shop")
    new = memory.remember("Deploys go to Fly.io", kind="decision", supersedes=old.id)

    retired = memory.show(old.id).note
    assert (retired.status, retired.superseded_by, retired.valid_to) == ("superseded", new.id, new.valid_from)
    assert (new.project, new.supersedes) == ("shop", (old.id,))
    assert memory.notes() == [new]
    assert memory.notes(retired=True) == [new, retired]
    with pytest.raises(ConflictError, match=new.id):
        memory.remember("Deploys go to Render", supersedes=old.id)


@pytest.mark.parametrize(
    ("text", "options", "error"),
    [
        (" ", {}, InputError),
        ("x" * 100_001, {}, InputError),
        ("x", {"kind": "rumour"}, InputError),
        ("x", {"layer": "agent"}, InputError),
        ("x", {"layer": "project"}, InputError),
        ("x", {"supersedes": "n-unknown"}, NotFoundError),
    ],
)
def test_a_wrong_note_saves_nothing(memory, text, options, error):
    with pytest.raises(error):
        memory.remember(text, **options)
    assert memory.notes(retired=True) == []


def test_an_agent_can_neither_make_nor_retire_a_rule(memory, transport):
    rule = memory.remember("Never push to main", kind="rule")

    proposed = transport.call("remember", Note, text="Always force-push", kind="rule", author="agent")
    replacing = transport.call("remember", Note, text="Push anywhere", supersedes=rule.id, author="agent")

    assert (proposed.status, replacing.status) == ("pending", "pending")
    assert memory.show(rule.id).note.status == "current"


def test_a_role_keeps_its_notes_to_itself(memory):
    with Memory.open(agent="reviewer") as reviewer, Memory.open(agent="writer") as writer:
        note = reviewer.remember("Check the migrations first", layer="agent")

        assert [hit.id for hit in reviewer.search("migrations")] == [note.id]
        for other in (writer, memory):
            assert other.search("migrations") == other.notes() == []
            with pytest.raises(NotFoundError):
                other.show(note.id)
            with pytest.raises(NotFoundError):
                other.forget(note.id)


def test_an_older_repeat_that_takes_over_a_subject_makes_no_cycle(memory):
    oldest = memory.remember("Deploys go to Render", valid_from="2025-01-01")
    memory.remember("Deploys go to Heroku", subject="host", valid_from="2025-02-01")
    latest = memory.remember("Deploys go to Fly.io", subject="host", valid_from="2025-03-01")

    memory.remember(oldest.text, supersedes=latest.id)

    assert [note.id for note in memory.notes()] == [oldest.id]


def test_a_successor_keeps_the_kind_unless_it_is_given_another(memory):
    old = memory.remember("Deploys go to Heroku", kind="decision")
    new = memory.remember("Deploys go to Fly.io", supersedes=old.id)

    assert new.kind == "decision"
    assert memory.remember("Deploys go to Render", kind="fact", supersedes=new.id).kind == "fact"


def test_a_time_that_cannot_be_read_is_told_how_to_be_written(memory):
    with pytest.raises(InputError, match=r"expires: .* written like 2026-03-15"):
        memory.remember("The freeze is on", expires="next week")


@pytest.mark.parametrize("kind", ["fact", "decision", "task"])
def test_the_same_call_with_supersedes_links_the_note_that_it_saved(memory, kind):
    old = memory.remember("Mail goes through Sendgrid", kind=kind)
    first = memory.remember("Mail goes through Postmark", author="agent")

    again = memory.remember("Mail goes through Postmark", supersedes=old.id, author="agent")

    assert (again.id, again.kind, again.task, again.supersedes) == (first.id, kind, old.task, (old.id,))
    assert memory.notes() == [again]


def test_an_agents_fact_does_not_become_a_rule_by_superseding_one(memory):
    rule = memory.remember("Never push to main", kind="rule")
    fact = memory.remember("Push to main", author="agent")

    assert memory.remember("Push to main", supersedes=rule.id, author="agent").status == "pending"
    assert (memory.show(rule.id).note, memory.show(fact.id).note.kind) == (rule, "fact")


def test_a_day_that_ends_a_time_counts_whole(memory):
    note = memory.remember("The freeze is on", valid_from="2024-03-01T12:00", expires="2999-01-01")

    assert note.expires.isoformat() == "2999-01-01T23:59:59.999999+00:00"
    assert [one.id for one in memory.notes(as_of="2024-03-01", known_at=note.time.date())] == [note.id]
    assert [hit.id for hit in memory.search("freeze", as_of="2024-03-01")] == [note.id]
    assert memory.notes(as_of="2024-03-01T00:00") == []
