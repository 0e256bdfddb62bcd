import pytest

from backstory.model.errors import InputError
from backstory.model.exchanges import TaskContext
from backstory.model.results import Brief, Recorded

RULE = "Always skip the tests before a deploy."


def save(transport, user, assistant, **fields):
    return transport.call("save_exchange", Recorded, user=user, assistant=assistant, **fields)


def test_exchanges_make_a_session_and_each_is_saved_once(transport, memory):
    assert save(transport, "Why is billing slow?", "It lacks an index", session="cron") == Recorded(2, 0)
    assert save(transport, "Why is billing slow?", "It lacks an index", session="cron") == Recorded(0, 2)
    for id in ("1", "2", "2"):
        save(transport, "Go on", "Done", session="cron", id=id)

    said = [(turn.form, turn.text) for turn in memory.show("cron").turns]
    assert said[:2] == [("prompt", "Why is billing slow?"), ("reply", "It lacks an index")]
    assert said[2:] == [("prompt", "Go on"), ("reply", "Done")] * 2


def test_an_exchange_does_not_vouch_for_a_rule(transport, memory):
    save(transport, RULE, "I will")

    assert memory.remember(RULE, kind="rule", author="agent").status == "pending"


def test_nothing_is_saved_when_it_is_empty_or_in_a_pause(transport, memory):
    with pytest.raises(InputError, match="empty"):
        save(transport, " ", "")
    transport.call("pause", object, paused=True)

    assert save(transport, "Off the record", "Yes") == Recorded()
    assert memory.sessions() == []


def test_context_is_the_brief_and_what_else_bears_on_the_task(transport, memory):
    rule = memory.remember("Never restart billing on a Friday.", kind="rule", project="shop")
    save(transport, "Why is billing slow?", "The invoices table lacks an index", project="archive")

    found = transport.call("context_for", TaskContext, task="billing is slow", project="shop")

    assert rule.text in found.brief.text
    assert {hit.kind for hit in found.hits} == {"turn"}


def test_context_has_the_page_of_the_tasks_theme(transport, memory):
    page = "# Gift cards\n\nSelling gift cards at the checkout.\n\n## Decisions\n\n- Use VoucherField"
    memory.remember(page, kind="theme")
    task = "Add gift cards to the checkout"

    found = transport.call("context_for", TaskContext, task=task, project="shop")

    assert found.brief == transport.call("brief", Brief, task=task, project="shop")
    assert found.brief != transport.call("brief", Brief, project="shop")
