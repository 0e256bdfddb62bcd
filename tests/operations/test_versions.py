import random
from datetime import timedelta

import pytest

from backstory import ConflictError, InputError, NotFoundError
from tests.operations.clocks import at, month, texts
from tests.turns import bytes_on_disk, every_row

SECRET = "ghp_" + "aB3dE5fG7hJ9kL1mN2pQ4rS6tU8vW0xY1zA3"


def test_a_subject_replaces_the_earlier_value_in_its_own_scope_only(memory):
    old = memory.remember("Heroku", subject="Deploy  Target", project="shop")
    memory.remember("Netlify", subject="deploy target", project="blog")
    memory.remember("Is Heroku still the deploy target?", project="shop")

    new = memory.remember("Fly.io", subject="deploy target", project="shop")

    assert new.supersedes == (old.id,)
    assert texts(memory.notes()) == ["Fly.io", "Is Heroku still the deploy target?", "Netlify"]


def test_a_late_value_takes_its_place_in_the_chain_and_the_clocks_differ(transport):
    heroku = at(transport, month(1)).remember("Heroku", subject="host")
    fly = at(transport, month(7)).remember("Fly.io", subject="host", valid_from=month(6))
    memory = at(transport, month(9))
    render = memory.remember("Render", subject="host", valid_from=month(3))

    assert (render.status, render.supersedes, render.superseded_by) == ("superseded", (heroku.id,), fly.id)
    assert memory.show(fly.id).note.supersedes == (render.id,)
    assert [texts(memory.notes(as_of=month(n))) for n in (2, 3, 6)] == [["Heroku"], ["Render"], ["Fly.io"]]
    assert texts(memory.notes(known_at=month(6, 15))) == ["Heroku"]
    assert texts(memory.notes(as_of=month(4), known_at=month(8))) == ["Heroku"]
    assert memory.notes(known_at=month(8))[0].supersedes == (heroku.id,)


@pytest.mark.parametrize("seed", range(4))
def test_values_in_any_order_of_arrival_give_one_timeline(transport, seed):
    chance, start = random.Random(seed), month(1)
    arrivals = [(day, chance.choice("ABC")) for day in chance.sample(range(40), 12)]
    known = {}
    for n, (day, value) in enumerate(arrivals):
        memory = at(transport, month(6) + timedelta(days=n))
        note = memory.remember(value, subject="key", valid_from=start + timedelta(days=day))
        # A repeat of what held then is merged, so it starts nothing.
        known[n] = known.get(n - 1, {}) | {(note.valid_from - start).days: value}
    for n, values in known.items():
        then = month(6) + timedelta(days=n)
        assert texts(memory.notes(known_at=then)) == [values[max(values)]]
        for day in chance.sample(range(40), 5):
            expected = [values[since] for since in sorted(values) if since <= day][-1:]
            assert texts(memory.notes(as_of=start + timedelta(days=day), known_at=then)) == expected


def test_an_old_value_can_come_back_as_a_new_note(transport):
    first, _, third = (
        at(transport, month(n)).remember(text, subject="host") for n, text in [(1, "A"), (2, "B"), (3, "A")]
    )
    assert (third.status, third.id == first.id) == ("current", False)


def test_a_repeat_adds_what_is_new_and_nothing_else(memory):
    first = memory.remember("Use pnpm", reasons=["fast"])
    again = memory.remember("Use pnpm", reasons=["fast", "strict"], rejected=["yarn"])
    assert (again.id, again.reasons, again.rejected) == (first.id, ("fast", "strict"), ("yarn",))
    assert memory.remember("Use pnpm").version == 2


def test_a_retried_supersede_is_a_repeat(memory):
    old = memory.remember("Heroku")
    assert memory.remember("Fly.io", supersedes=old.id) == memory.remember("Fly.io", supersedes=old.id)


def test_known_at_gives_the_text_of_that_time_and_as_of_the_corrected_one(transport):
    note = at(transport, month(1)).remember("Port 8008")
    memory = at(transport, month(3))
    memory.edit(note.id, "Port 8080")
    assert texts(memory.notes(known_at=month(2))) == ["Port 8008"]
    assert texts(memory.notes(as_of=month(2))) == ["Port 8080"]


def test_a_stale_edit_is_refused_with_the_current_text(memory):
    note = memory.remember("one")
    memory.edit(note.id, "two", version=1)
    for change in (
        lambda: memory.edit(note.id, "three", version=1),
        lambda: memory.archive(note.id, version=1),
    ):
        with pytest.raises(ConflictError, match="says:\ntwo"):
            change()
    assert memory.edit(note.id, " two ").version == 2
    assert memory.diff(note.id).splitlines()[-2:] == ["-one", "+two"]
    assert memory.restore(note.id, version=1).text == "one"
    assert [one.text for one in memory.history(note.id)] == ["one", "two", "one"]
    with pytest.raises(NotFoundError, match="no version 9"):
        memory.restore(note.id, version=9)


def test_reasons_are_searched_and_an_edit_reindexes(memory):
    note = memory.remember("Use Fly.io", reasons=["latency in São Paulo"], rejected=["Kubernetes"])
    [hit] = memory.search("kubernetes")
    assert hit.text == "Use Fly.io\nBecause: latency in São Paulo\nRejected: Kubernetes"

    memory.edit(note.id, "Invoices are monthly", reasons=[], rejected=[])

    assert memory.search("kubernetes") == []
    assert [hit.text for hit in memory.search("invoices")] == ["Invoices are monthly"]


@pytest.mark.parametrize("way", ["archive", "supersede", "subject", "expiry"])
def test_every_retirement_can_be_undone(transport, way):
    expires = month(2) if way == "expiry" else None
    note = at(transport, month(1)).remember("Heroku", subject="host", expires=expires)
    memory = at(transport, month(2))
    {
        "archive": lambda: memory.archive(note.id),
        "supersede": lambda: memory.supersede(note.id, memory.remember("Fly.io").id),
        "subject": lambda: memory.remember("Fly.io", subject="host"),
        "expiry": lambda: None,
    }[way]()
    assert "Heroku" not in [*texts(memory.notes()), *texts(memory.notes(as_of=month(2)))]
    assert "Heroku" not in memory.brief()
    assert memory.show(note.id).note.status != "current"

    memory = at(transport, month(4))
    back = memory.restore(note.id)

    assert (back.status, back.valid_to, back.superseded_by) == ("current", None, None)
    assert not any(one.supersedes for one in memory.notes())
    assert "Heroku" in texts(memory.notes(as_of=month(3)))
    assert "Heroku" not in texts(memory.notes(known_at=month(3)))


def test_a_cycle_or_a_link_across_scopes_is_refused(memory):
    a = memory.remember("A")
    c = memory.remember("C", supersedes=memory.remember("B", supersedes=a.id).id)
    elsewhere = memory.remember("D", project="shop")
    before = memory.notes(retired=True)
    for by, cause in ((a, "cycle"), (c, "cycle"), (elsewhere, "scope")):
        with pytest.raises(InputError, match=cause):
            memory.supersede(c.id, by.id)
    assert memory.notes(retired=True) == before


def test_a_note_that_yields_to_an_older_one_held_until_then(transport):
    older, newer = (at(transport, month(n)).remember(text) for n, text in [(1, "A"), (2, "B")])
    assert at(transport, month(5)).supersede(newer.id, older.id).valid_to == month(5)


@pytest.mark.parametrize(
    "path",
    [
        *("../x.md", "shared/../../x.md", "/etc/x.md", "C:/x.md", "shared\\x.md", "shared//x.md", "index.md"),
        *("shared/NUL.md", "shared/com1/x.md", "shared/.git/x.md", "shared/a./x.md", "projects/x.md"),
        *("other/x.md", "shared/a\nb.md", "shared/" + "é" * 200, "agents/reviewer/x.md", "shared/a.md/b.md"),
    ],
)
def test_a_bad_path_changes_nothing(memory, path):
    note = memory.remember("here")
    for write in (lambda: memory.remember("x", path=path), lambda: memory.edit(note.id, path=path)):
        with pytest.raises(InputError):
            write()
    assert memory.notes() == [note]


@pytest.mark.parametrize("rival", ["shared/ÉTÉ/Plan.md", "Shared/e\u0301te\u0301/PLAN"])
def test_paths_are_unique_whatever_their_case(memory, rival):
    note = memory.remember("one", path="shared/été/plan")
    with pytest.raises(ConflictError):
        memory.remember("two", path=rival)
    assert memory.edit(note.id, path=rival).version == 2


def test_a_path_sets_the_scope_and_hides_the_note_on_every_path(transport):
    mine, reviewer = at(transport, month(1)), at(transport, month(1), agent="reviewer")
    note = mine.remember("Check locks", path="projects/Shop/locks.md")
    assert (note.project, note.path) == ("Shop", "projects/shop/locks.md")
    assert reviewer.edit(note.id, path="agents/reviewer/locks.md").project is None
    private = at(transport, month(1), owner="other").remember("Mine", path="user/me.md")

    for id in (note.id, private.id):
        for call in (mine.history, mine.diff, mine.archive, mine.restore, mine.edit, mine.approve):
            with pytest.raises(NotFoundError):
                call(id)
    assert mine.notes(known_at=month(2)) == mine.notes(as_of=month(2)) == mine.search("locks") == []


def test_every_field_is_redacted(memory, transport):
    fields = {"subject": SECRET, "reasons": [SECRET], "rejected": [SECRET]}
    memory.remember(f"a {SECRET}", path=f"shared/{SECRET}.md", **fields)
    memory.edit(memory.remember("b").id, f"b {SECRET}", path=f"user/{SECRET}.md", **fields)
    store = transport.context.store
    stored = bytes_on_disk() if store.file else every_row(store)
    assert b"shared/" in stored
    assert SECRET.lower().encode() not in stored.lower()


def test_a_note_goes_by_the_start_of_its_id_and_by_its_link_in_the_vault(memory, monkeypatch):
    ids = iter(["n-abcdeaaaaaaaa", "n-abcdfaaaaaaaa"])
    monkeypatch.setattr("backstory.operations.remembering.new_note_id", lambda: next(ids))
    old, new = memory.remember("Use npm"), memory.remember("Use pnpm")

    assert memory.show("n-abcde").id == memory.show("shared/use-npm").id == old.id
    assert memory.supersede("n-abcde", by="n-abcdf").superseded_by == new.id
    assert memory.outcome("n-abcdf", worked=True).id == new.id
    with pytest.raises(InputError, match=f"{new.id}, {old.id}"):
        memory.edit("n-abcd", "Use yarn")
    with pytest.raises(NotFoundError):
        memory.show("n-abc")
    with pytest.raises(InputError, match=f"whole id, {new.id}"):
        memory.forget("n-abcdf")
    assert [note.text for note in memory.notes()] == ["Use pnpm"]
