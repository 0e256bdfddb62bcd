from datetime import timedelta

import pytest

from backstory import InputError
from backstory.model.graph import Touches
from backstory.model.notes import Evidence
from backstory.model.projects import Place
from backstory.model.scopes import Caller
from backstory.store.notes import add_link, row_id
from tests.sessions import NOW, Desk, edit, prompt, reply

API = Place("api", folder="/code/api", remote="example.com/acme/api")


@pytest.fixture
def desk(transport):
    return Desk(transport)


def touches(transport, name, **arguments):
    return transport.call("touches", Touches, name=name, **arguments)


def test_a_file_leads_to_who_changed_it_what_cites_it_and_what_goes_with_it(desk, transport):
    desk.work("fix", prompt("Retry declined cards"), edit("billing/retry.py"), edit("billing/test_retry.py"))
    desk.work("ask", prompt("Does billing/retry.py use Redis for PAY-142?"), hours_ago=2)
    desk.work("other", prompt("Tidy up"), edit("billing/no_retry.py"))
    cited = desk.note("Cards are tried three times", evidence=[Evidence("file", "billing/retry.py")])

    found = touches(transport, "retry.py")

    assert found.kind == "file"
    assert [(one.text, one.how) for one in found.sessions] == [
        ("Retry declined cards", "changed"),
        ("Does billing/retry.py use Redis for PAY-142?", "named"),
    ]
    assert [(one.id, one.how) for one in found.notes] == [(cited.id, "cites")]
    assert {one.name for one in found.related} == {"test_retry.py", "redis", "PAY-142"}


def test_a_ticket_is_followed_across_projects_and_into_its_theme(desk, transport):
    desk.work("front", prompt("Show refunds, PAY-142"))
    desk.work("back", prompt("pay-142: add the refund route"), place=API, hours_ago=3)
    desk.work("near", prompt("PAY-1420 and pay 142 are others"))
    theme = desk.note("# Refunds\n\nMoney back.", kind="theme", project=None)
    key = touches(transport, "PAY-142").sessions[0].id
    with transport.context.store.write() as connection:
        add_link(connection, row_id(connection, theme.id), "includes", key, NOW)

    found = touches(transport, "PAY-142")

    assert (found.kind, [one.project for one in found.sessions]) == ("ticket", ["api", "shop"])
    assert [(one.text, one.how) for one in found.themes] == [("Refunds", "includes")]
    assert [one.project for one in touches(transport, "PAY-142", project="shop").sessions] == ["shop"]
    assert touches(transport, "PAY-142", limit=1).more and not found.more


def test_both_clocks(desk, transport):
    day = timedelta(days=1)
    old = desk.note("Sessions live in Redis", valid_from=NOW - 30 * day)
    desk.now = NOW + 10 * day
    desk.note("Sessions live in Postgres", supersedes=old.id, valid_from=NOW - 5 * day)
    desk.work("late", reply("Redis is gone"))

    def then(**clocks):
        found = touches(transport, "redis", **clocks)
        return [one.id for one in found.notes], len(found.sessions)

    assert then() == ([], 1)
    assert then(as_of=NOW - 10 * day) == ([old.id], 0)
    assert then(as_of=NOW + day) == ([], 0)
    assert then(known_at=NOW + day) == ([old.id], 0)
    assert then(known_at=NOW - day) == ([], 0)


def test_nothing_hidden_or_forgotten_is_reached(desk, transport):
    mine = desk.note("My Redis lives in secret_place.py", layer="user", project=None)

    assert touches(transport.acting_for(Caller(owner="colleague")), "redis") == Touches("redis", "service")
    assert [one.name for one in touches(transport, "redis").related] == ["secret_place.py"]
    desk.call("forget", id=mine.id)
    assert touches(transport, "redis") == Touches("redis", "service")


@pytest.mark.parametrize("name", ["100%", "a_b", "Größe", "src\\größe.py", "`flush()`", "@scope/pkg", "#77"])
def test_any_name_is_only_text(desk, transport, name):
    named = desk.note(f"Mind {name} here")
    desk.note("Mind 1000, axb and Große here")

    assert [one.id for one in touches(transport, name).notes] == [named.id]


def test_a_name_is_needed(transport):
    with pytest.raises(InputError, match="Name one thing"):
        touches(transport, " %_ ")
