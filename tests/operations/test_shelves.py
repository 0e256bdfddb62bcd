"""The reads behind the pages on notes, tasks, themes, the graph and spend."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from backstory.model.errors import NotFoundError
from backstory.model.notes import Evidence, Note
from backstory.model.scopes import Caller
from backstory.model.shelves import Graph, Lane, Members, Shelf, Spend, Story, ThemeShelf
from backstory.operations.note_graph import MOST_ENTITIES, MOST_NOTES
from backstory.store.events import add_event
from backstory.transport.in_process import InProcess
from tests.web.history import CARTS, capture, inject
from tests.web.knowledge import remember, theme_of

pytestmark = pytest.mark.backends("sqlite", "postgres")


def test_notes_and_tasks_come_a_page_at_a_time(transport):
    def listed(**filters):
        shelf = transport.call("note_shelf", Shelf, **filters)
        return [note.text for note in shelf.notes], shelf.more

    old = remember(transport, "Up 99% of the time", valid_from="2020-01-01", expires="2021-01-01")
    remember(transport, "Mail is queued", project="mail", author="agent")
    tasks = [transport.call("add_task", Note, text=f"Task {at}", project="shop") for at in range(3)]
    transport.call("update_task", Note, id=tasks[0].id, state="cancelled")

    assert listed(limit=2) == (["Task 0", "Task 2"], 2)
    assert listed(limit=2, offset=2) == (["Task 1", "Mail is queued"], None)
    assert listed(status="expired") == listed(status="any", containing="%") == ([old.text], None)
    assert listed(project="mail") == listed(author="agent") == listed(kind="fact")
    board = transport.call("task_board", list[Lane], limit=1)
    assert [(lane.total, [task.text for task in lane.tasks]) for lane in board] == [
        *((2, ["Task 2"]), (0, []), (0, []), (1, ["Task 0"]))
    ]
    assert sum(lane.total for lane in transport.call("task_board", list[Lane], project="mail")) == 0


def test_a_note_and_its_theme_lead_to_each_other(transport):
    session = capture(transport, "carts", CARTS)
    prompt = transport.call("show", object, id=session.key).turns[0]
    first = remember(transport, "Carts live in memory")
    second = remember(
        transport, "Carts live in Redis", supersedes=first.id, evidence=[Evidence("turn", prompt.id)]
    )
    third = remember(transport, "Carts live in Postgres", supersedes=second.id)
    theme = theme_of(transport, "Carts", [session.key, second.id])
    remember(transport, "Mail is queued", project="mail")
    for worked in (True, False, False):
        transport.call("outcome", object, id=second.id, worked=worked)

    story = transport.call("note_story", Story, id=second.id)
    assert [note.id for note in story.chain] == [third.id, second.id, first.id]
    assert (story.worked, story.failed, story.themes) == (1, 2, {theme.id: "Carts"})
    assert [quote.text for quote in story.quotes] == [prompt.text]
    [card] = transport.call("theme_shelf", ThemeShelf, project="shop").themes
    assert (card.name, card.projects, card.sessions, card.notes) == ("Carts", ("shop",), 1, 1)
    assert transport.call("theme_shelf", ThemeShelf, project="mail").themes == ()
    members = transport.call("theme_members", Members, id=theme.id)
    assert (members.sessions, [note.id for note in members.notes]) == ((session,), [second.id])


def test_the_graph_is_bounded_and_shows_what_held_then(transport):
    def edges(**arguments):
        graph = transport.call("note_graph", Graph, **arguments)
        return {(graph.nodes[one].label, graph.nodes[other].label) for one, other in graph.edges}

    old = remember(transport, "In Redis", valid_from="2024-01-01")
    new = remember(transport, "In Postgres", valid_from="2025-01-01", supersedes=old.id)
    theme = theme_of(transport, "Carts", [old.id, new.id], "See carts.py", valid_from="2024-01-01")
    for at in range(MOST_NOTES + 1):
        remember(transport, f"Job {at} is in job_{at}.py and runs on Kafka")

    whole = transport.call("note_graph", Graph)
    assert (len(whole.nodes), whole.more) == (1 + MOST_NOTES + MOST_ENTITIES, True)
    assert edges(as_of="2024-06-01") == {("Carts", "In Redis"), ("Carts", "carts.py"), ("In Redis", "redis")}
    around = {("Carts", "In Postgres"), ("Carts", "carts.py"), ("In Postgres", "postgres")}
    assert edges(focus=theme.id) == edges(focus=new.id) == around
    assert edges(entity="carts.py") == {("Carts", "carts.py")}
    assert edges(entity="arts.py") == set()


@pytest.mark.parametrize("other", [Caller("bob"), Caller(agent="tester")])
def test_nothing_hidden_is_shown(transport, other):
    def as_(caller):
        return InProcess(transport.context.acting_for(caller))

    me, layer = (replace(other, agent="reviewer"), "agent") if other.agent else (Caller(), "user")
    hidden = remember(as_(me), "Keys are in vault.py", project=None, layer=layer, kind="task")

    def seen(caller):
        call = as_(caller).call
        return [
            len(call("note_shelf", Shelf).notes),
            call("task_board", list[Lane])[0].total,
            len(call("note_graph", Graph).edges),
            len(call("note_graph", Graph, entity="vault.py").edges),
        ]

    assert (seen(me), seen(other)) == ([1] * 4, [0] * 4)
    for operation, name in (("note_story", "id"), ("theme_members", "id"), ("note_graph", "focus")):
        with pytest.raises(NotFoundError):
            as_(other).call(operation, object, **{name: hidden.id})


def test_spend_is_the_callers_own_by_their_day(transport):
    context, now = transport.context, datetime(2026, 3, 10, 23, 30, tzinfo=UTC)
    context.clock = lambda: now
    inject(transport, "carts", "Carts stay.", tokens=40)
    with context.store.write() as connection:
        for owner, hours, tokens in (("me", 0, 100), ("me", 1, 20), ("me", 100, 3), ("bob", 0, 5000)):
            add_event(connection, Caller(owner), "dream", now - timedelta(hours=hours), {}, amount=tokens)

    def days(**arguments):
        spend = transport.call("spend", Spend, days=2, **arguments)
        return [(one.day.day, one.dreamed, one.injected) for one in spend.days]

    assert days() == [(9, 0, 0), (10, 120, 40)]
    assert days(utc_offset_minutes=60) == [(10, 20, 0), (11, 100, 40)]


@pytest.mark.parametrize(("author", "pairs"), [("agent", 1), ("dream", 0)])
def test_dreamed_lessons_do_not_contradict_each_other(transport, author, pairs):
    for limit in (100, 500):
        remember(transport, f"The API rate limit is {limit} requests a minute.", kind="lesson", author=author)
    assert len(transport.call("conflicts", object)) == pairs
    assert transport.call("conflicts", object, among=1) == []
