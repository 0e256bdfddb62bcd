"""A theme's page, a person's changes to it, and what agents are told of it."""

import json
import re

import pytest
from click.testing import CliRunner

from backstory.cli.themes import themes as command
from backstory.dream.step import Observation, Step
from backstory.dream.themes import STEP
from backstory.model.changes import Change, dreamed_id
from backstory.model.errors import InputError, NotFoundError
from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.results import Brief
from backstory.model.themes import Page, Theme, ids_in
from backstory.vault.index import render_index
from tests.dream.dreaming import dream
from tests.dream.themes.histories import history, keys, parsed, record, themes

pytestmark = pytest.mark.backends("sqlite")

MORE = parsed(
    "x|api|23|gift-cards|payments/gift_cards.py|Let gift cards be topped up|A top-up adds to the balance.",
    "more",
)
TASK = "Customers want to check the balance of a gift card without going to checkout"


@pytest.fixture
def gifts(transport):
    record(transport, [one for one in history("shop") if one.labels <= {"giftcards", "passkeys"}])
    dream(transport, STEP)
    return named(transport, "Gift cards")


def named(transport, name):
    [theme] = [theme for theme in themes(transport) if theme.name == name]
    return theme


def page(memory, theme):
    return memory.show(theme.id).note.text


def dream_on(transport):
    record(transport, MORE)
    dream(transport, STEP, again=True)
    return keys(transport)["more0"]


@pytest.mark.backends("sqlite", "postgres")
def test_a_page_cites_every_line_and_holds_only_shared_notes_on_its_work(transport, memory, gifts):
    decision = memory.remember("Gift card balances live in a ledger", kind="decision", project="api")
    private = memory.remember("Gift card balance checkout is my secret project", layer="user")
    other = memory.remember("Logs are kept for thirty days", project="api")
    text = "Lock the gift card ledger row before redeeming a balance"
    lesson = Change("add", dreamed_id("test"), "Seen.", kind="lesson", text=text, project="api")

    dream(transport, Step("lessons", lambda _: [lesson]), STEP)

    written = page(memory, gifts)
    assert gifts.path == "themes/gift-cards.md"
    assert set(named(transport, "Gift cards").notes) == {decision.id, lesson.note}
    assert private.id not in written
    assert other.id not in written
    assert "health check" not in written
    assert re.findall(r"^## (.*)", written, re.M) == ["In api", "In web", "In ops", "Decisions", "Lessons"]
    assert all(ids_in(line) for line in written.splitlines() if line.lstrip().startswith("- "))
    assert {f"{path}.md" for path in re.findall(r"\[\[(.*?)]]", written)} == {
        memory.show(id).note.path for id in (decision.id, lesson.note)
    }
    with pytest.raises(InputError, match="not everyone may see"):
        transport.call("add_to_theme", Theme, theme=gifts.id, members=[private.id])


def test_a_language_models_digest_is_preferred(transport, memory, gifts):
    def observe(session, turns):
        return [Observation("digest", session.key, turns[0].id, {"text": f"Digested {session.id}."})]

    dream(transport, Step("model", lambda _: [], observe), STEP, again=True)

    assert page(memory, gifts).count("Digest: Digested") == 4
    assert "Asked:" not in page(memory, gifts)


def test_a_forgotten_session_leaves_the_theme_and_the_disk(transport, memory, home, gifts):
    memory.forget(gifts.sessions[1])
    dream(transport, STEP)

    assert len(named(transport, "Gift cards").sessions) == 3
    assert not any(b"oucher" in path.read_bytes() for path in (home / "backstory").glob("backstory.db*"))


def test_a_renamed_theme_keeps_its_name_and_goes_on_growing(transport, memory, gifts):
    ran = CliRunner().invoke(command, ["--json", "rename", "gift CARDS", "Store", "credit"])
    new = dream_on(transport)

    assert json.loads(ran.stdout)["path"] == named(transport, "Store credit").path == "themes/store-credit.md"
    assert new in page(memory, gifts)
    assert "Store credit" in CliRunner().invoke(command, []).stdout


@pytest.mark.backends("sqlite", "postgres")
def test_what_a_person_removed_added_or_split_off_stays_so(transport, memory, gifts):
    first, second, third, fourth = gifts.sessions
    stranger = keys(transport)["h44"]
    transport.call("remove_from_theme", Theme, theme=gifts.id, members=[second])
    transport.call("add_to_theme", Theme, theme=gifts.path, members=["h44"])
    split = transport.call("split_theme", Theme, theme=gifts.id, members=[third], name="Card expiry")
    new = dream_on(transport)

    assert set(named(transport, "Gift cards").sessions) == {first, fourth, stranger, new}
    assert named(transport, "Card expiry").sessions == (third,)
    assert "CronJob" in page(memory, split)
    assert "CronJob" not in page(memory, gifts)
    assert [sum(key in one.sessions for one in themes(transport)) for key in (first, third, new)] == [1, 1, 1]


def test_merged_themes_stay_one(transport, gifts):
    [other] = [theme for theme in themes(transport) if theme != gifts]
    transport.call("merge_themes", Theme, theme=gifts.id, others=[other.name])
    new = dream_on(transport)

    assert [set(theme.sessions) for theme in themes(transport)] == [{*gifts.sessions, *other.sessions, new}]


def test_an_archived_theme_does_not_come_back(transport, memory, gifts):
    memory.archive(gifts.id)
    dream_on(transport)

    assert [set(theme.sessions) & set(gifts.sessions) for theme in themes(transport)] == [set()]


def test_an_edited_page_is_left_alone_and_a_session_struck_from_it_is_out(transport, memory, gifts):
    struck = gifts.sessions[2]
    text = "\n".join(line for line in page(memory, gifts).splitlines() if struck not in line)
    memory.edit(gifts.id, text=text)
    new = dream_on(transport)

    assert page(memory, gifts) == text
    assert set(named(transport, "Gift cards").sessions) == {*gifts.sessions, new} - {struck}


def test_a_mistake_changes_nothing_and_says_why(transport, gifts):
    for operation, given, error, why in [
        ("rename_theme", {"theme": "nothing", "name": "x"}, NotFoundError, "no theme"),
        ("rename_theme", {"name": "x" * 81}, InputError, "1 to 80"),
        ("merge_themes", {"others": [gifts.name]}, InputError, "two different"),
        ("split_theme", {"members": gifts.sessions, "name": "All"}, InputError, "empty"),
        ("remove_from_theme", {"members": ["h44"]}, InputError, "does not include"),
        ("add_to_theme", {"members": ["h44", "nothing"]}, NotFoundError, "No session or note"),
    ]:
        with pytest.raises(error, match=why):
            transport.call(operation, Theme, **{"theme": gifts.id} | given)
    assert named(transport, "Gift cards") == gifts


@pytest.mark.backends("sqlite", "postgres")
def test_the_index_is_in_every_brief_and_a_page_with_its_task_or_branch(transport, memory, gifts):
    line = Page.read(page(memory, gifts)).index_line
    plain = transport.call("brief", Brief, project="elsewhere").text
    by_task = transport.call("brief", Brief, project="elsewhere", task=TASK).text
    by_branch = transport.call("brief", Brief, project=Place("new", branch="gift-cards")).text

    assert line(gifts.id) in plain
    assert line("- [[themes/gift-cards]]") in render_index(transport.call("notes", list[Note]), False)
    assert ["VoucherField" in text for text in (plain, by_task, by_branch)] == [False, True, True]


def test_a_prompt_loads_its_theme_once_and_no_other_prompt_does(transport, gifts):
    whose = {"client": "codex", "session": "now"}

    def told(operation, moment, **given):
        brief = transport.call(operation, Brief, project="elsewhere", **whose, **given)
        transport.call("mark_injected", type(None), moment=moment, brief=brief, **whose)
        return gifts.id in brief.reasons

    assert told("brief", "start")
    unrelated = ["Why is the load balancer slow?", "The product card needs a shadow", "git checkout main"]
    assert not any(told("suggest", "prompt", prompt=prompt) for prompt in unrelated)
    assert [told("suggest", "prompt", prompt=TASK) for _ in range(2)] == [True, False]
