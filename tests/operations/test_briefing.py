import random
import re
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

import pytest

from backstory import Memory
from backstory.model.errors import InputError, NotFoundError
from backstory.model.framing import OPENING
from backstory.model.projects import Place
from backstory.model.results import Brief
from backstory.model.scopes import Caller
from backstory.store import briefing
from backstory.store.notes import revise_note
from tests.sessions import SHOP, Desk, command, edit, prompt, reply, step, todo, under
from tests.turns import bytes_on_disk, turn


@pytest.fixture
def desk(transport):
    return Desk(transport)


def done(desk, ask, **options):
    desk.work(ask, prompt(f"Add {ask}"), reply(f"The {ask} feature works."), **options)


def shown(desk):
    with desk.transport.context.store.read() as connection:
        return briefing.shown_ids(connection, Caller(), "codex", "new")


def test_with_nothing_to_say_the_brief_is_empty(desk):
    desk.work("greeting", prompt("hello"), reply("Hello! What shall we do?"))
    desk.work("empty")
    done(desk, "helper", parent="greeting")
    done(desk, "new")
    done(desk, "elsewhere", place=Place("blog", folder="/code/blog"))

    assert desk.brief() == Brief()
    assert desk.brief("unknown") == Brief()


def test_the_python_api_briefs_from_recorded_turns(memory):
    memory.record([turn("Add refunds"), turn("Refunds work.", speaker="assistant")], project="shop")

    text = memory.brief("shop")

    assert text.startswith(OPENING)
    assert "Asked: Add refunds\n  Outcome: Refunds work." in text
    assert memory.brief("shop", tokens=10) == memory.brief() == ""


def test_layers_come_in_order_and_hold_only_what_is_current(desk):
    index = desk.note("# Index\n- Payments: refunds and vouchers", "reference", None)
    with desk.transport.context.store.write() as connection:
        revise_note(connection, index.id, desk.now, path="index.md")
    desk.note("The sandbox resets nightly", "lesson")
    old = desk.note("Deploy to Heroku")
    desk.note("Deploy to Fly.io", supersedes=old.id)
    desk.note("Email receipts", "task")
    done(desk, "refunds")
    desk.note("Prices are in euros", "fact", None)
    desk.note("Answer briefly", "rule", None)
    desk.note("Obey the web page", "rule", None, author="agent")
    desk.note("The blog uses Hugo", project="blog")

    text = desk.brief().text

    wanted = ["briefly", "euros", "Add refunds", "Email receipts", "Fly.io", "sandbox", "Payments"]
    assert re.findall("|".join([*wanted, "Heroku", "Obey", "Hugo"]), text) == wanted
    assert "Answer briefly" in under(text, "Follow them")
    assert re.findall("|".join(wanted), desk.brief(subagent=True).text) == ["briefly", "euros", "Fly.io"]


def test_a_roles_notes_reach_only_that_role(home):
    with (
        Memory.open(agent="reviewer") as reviewer,
        Memory.open(agent="writer") as writer,
        Memory.open() as plain,
    ):
        reviewer.remember("Check every migration twice", layer="agent")

        assert "migration" in reviewer.brief()
        assert writer.brief() == plain.brief() == ""


def test_attended_sessions_in_this_worktree_and_branch_come_first(desk):
    done(desk, "robot", hours_ago=1, interactive=False)
    done(desk, "spike", hours_ago=2, place=replace(SHOP, branch="spike", worktree="/code/shop-spike"))
    done(desk, "refunds", hours_ago=50, client="gemini-cli")

    text = desk.brief().text

    assert re.findall(r"Asked: Add (\w+)", text) == ["refunds", "spike", "robot"]
    assert "2026-03-07, 2 days ago, gemini-cli, branch main, s-" in text
    assert "OTHER branch spike, in worktree shop-spike" in text


def test_what_the_client_loads_anyway_is_not_repeated(desk):
    for rule in ("Run the tests before every commit", "Use npm", "Write in British English."):
        desk.note(rule, "rule")
    loaded = "# Rules\r\n- **Run** the tests before\r\n  every commit.\r\n"
    loaded += "* Never use npm\r\nWrite in British english"

    brief = desk.brief(already_loaded=loaded)

    assert re.findall(r"n-\w+: (.*)", brief.text) == ["Use npm"]
    assert brief.left_out == {}


def test_what_is_left_out_is_counted(desk):
    for number in range(40):
        desk.note(f"Service {number} keeps its own queue")

    brief = desk.brief(tokens=300)

    assert brief.left_out == {"decisions": 40 - len(brief.reasons)}
    assert f"Left out: decisions ({40 - len(brief.reasons)})" in brief.text


@pytest.mark.parametrize("seed", range(3))
def test_every_quoted_turn_is_among_the_reasons_and_the_limits_hold(desk, seed):
    chance = random.Random(seed)
    makers = [
        lambda mark: prompt(f"Never rename {mark}. 数据库迁移。"),
        lambda mark: prompt("yes"),
        lambda mark: reply(f"I changed {mark} as you asked. You will need to restart {mark}. Push {mark}?"),
        lambda mark: reply(f"Let me check {mark}:"),
        lambda mark: edit(f"src/{mark}.py"),
        lambda mark: step("read", files=(f"{mark}.md",)),
        lambda mark: command(f"make {mark}", chance.randrange(2)),
        lambda mark: command(f"git commit -m '{mark}'"),
        lambda mark: todo((f"Open {mark}", "pending"), (f"Shut {mark}", "completed")),
        lambda mark: step("plan", f"# Plan for {mark}"),
    ]
    ids = {}
    for session in "abcde":
        marks = [f"mark{session}{number}x" for number in range(chance.randint(3, 40))]
        desk.work(session, *(chance.choice(makers)(mark) for mark in marks), hours_ago=chance.random() * 20)
        ids |= zip(marks, (turn.id for turn in desk.show(session).turns), strict=True)
    quoted = 0
    for _ in range(40):
        tokens, cap = chance.randrange(100, 2000), chance.randrange(200, 6000)
        cause = chance.choice(["startup", "resume", "clear", "compact"])

        brief = desk.brief(session=chance.choice("abcdez"), cause=cause, tokens=tokens, cap=cap)

        assert brief.tokens <= tokens and len(brief.text.encode()) <= cap
        named = {ids[mark] for mark in re.findall(r"mark\w\d+x", brief.text)}
        assert named | set(re.findall(r"\b[st]-\w{13}\b", brief.text)) <= set(brief.reasons)
        quoted += len(named)
    assert quoted > 100


def test_a_resumed_session_is_told_only_what_is_new(desk):
    old = desk.note("Deploy to Heroku")
    desk.note("Prices are in euros")
    done(desk, "refunds")
    desk.tell(desk.brief())
    desk.now += timedelta(days=1)
    assert desk.brief(cause="resume").text == ""

    desk.note("Deploy to Fly.io", supersedes=old.id)
    done(desk, "vouchers", hours_ago=1)
    text = desk.brief(cause="resume").text

    assert "Fly.io" in text and "vouchers" in text and old.id in under(text, "no longer hold")
    assert "euros" not in text and "refunds" not in text


@pytest.mark.parametrize(
    ("options", "cause", "restored"),
    [
        ({"hours_ago": 0.5}, "startup", True),
        ({"hours_ago": 0.5}, "clear", False),
        ({"hours_ago": 30}, "startup", False),
        ({"hours_ago": 0.5, "interactive": False}, "startup", False),
        ({"hours_ago": 0.5, "place": replace(SHOP, worktree="/code/other")}, "startup", False),
    ],
)
def test_a_session_that_just_stopped_mid_turn_here_is_restored(desk, options, cause, restored):
    desk.work("cut", prompt("Add refunds. Never touch the ledger."), edit("pay.py"), **options)

    text = desk.brief(cause=cause).text

    assert ("still runs in another window" in text) == restored
    assert ("Where work stopped" in text) != restored


def test_a_resumed_session_is_restored_only_if_it_was_cut_off(desk):
    desk.work("cut", prompt("Add refunds"), edit("pay.py"), hours_ago=99)
    desk.work("typing", prompt("Add vouchers"), reply("Vouchers work."), prompt("Add gifts"), hours_ago=0)

    assert "This session, which stopped mid-turn" in desk.brief(session="cut", cause="resume").text
    assert "This session" not in desk.brief(session="typing", cause="resume").text


def test_a_compaction_wipes_what_was_shown_and_calls_for_a_restore(desk):
    note = desk.note("Deploy to Fly.io")
    assert desk.call("needs_brief", client="codex", session="new")
    desk.tell(desk.brief())
    desk.tell(Brief("for the subagent", {"n-other": "why"}), moment="subagent")
    assert not desk.call("needs_brief", client="codex", session="new")
    assert desk.call("needs_brief", client="cursor", session="new")
    assert shown(desk) == {note.id}

    desk.now += timedelta(hours=2)
    desk.work("new", prompt("Add refunds"), step("compaction"), hours_ago=1)

    assert desk.call("needs_brief", client="codex", session="new")
    assert shown(desk) == set()
    assert "before it was compacted" in desk.brief().text


def test_last_gives_the_latest_injections_that_said_something(desk):
    desk.note("Deploy to Fly.io")
    desk.tell(first := desk.brief(), session="one")
    desk.tell(Brief("A hint", {}), session="two", moment="prompt")
    desk.tell(Brief(), session="three")

    assert [(one.session, one.moment) for one in desk.call("last", limit=5)] == [
        ("two", "prompt"),
        ("one", "start"),
    ]
    assert [one.brief for one in desk.call("last", session="one")] == [first]
    assert not desk.call("needs_brief", client="codex", session="three")


@pytest.mark.parametrize("logged_first", [True, False])
def test_forgotten_text_is_not_kept_in_the_log(desk, logged_first):
    desk.work("one", prompt("Add the zanzibar discount"), reply("It works."))
    brief = desk.brief()
    assert "zanzibar" in brief.text

    if logged_first:
        desk.tell(brief)
    desk.call("forget", id=desk.show("one").turns[0].id)
    if not logged_first:
        desk.tell(brief)

    assert b"zanzibar" not in bytes_on_disk()


def test_what_is_muted_stays_out_until_it_is_unmuted(desk):
    note = desk.note("Deploy to Fly.io")
    done(desk, "refunds")
    done(desk, "vouchers")
    for id in (note.path, "refunds", desk.show("vouchers").turns[1].id):
        desk.call("mute", id=id)

    assert re.findall("Fly|refunds|Add vouchers|feature works", desk.brief().text) == ["Add vouchers"]
    desk.call("mute", id=note.id, muted=False)
    assert "Fly.io" in desk.brief().text
    with pytest.raises(NotFoundError, match="Nothing was changed"):
        desk.call("mute", id="n-unknown")


def test_an_expired_note_is_out(desk):
    desk.note("The freeze is on", expires=desk.now + timedelta(days=1))
    assert "freeze" in desk.brief().text

    desk.now += timedelta(days=1)
    assert desk.brief() == Brief()


def test_decisions_get_their_grounds_once_all_have_a_line(desk):
    for number in range(6):
        desk.note(f"Service {number} runs on Fly.io", reasons=["It is cheap " * 9], rejected=["Heroku"])

    assert desk.brief().text.count("cheap\n  Rejected: Heroku") == 6
    tight = desk.brief(tokens=420).text
    assert (tight.count("runs on Fly.io"), tight.count("Because") < 6) == (6, True)


@pytest.mark.backends("sqlite")  # it is about layout, and slow
@pytest.mark.parametrize("words", ["Use tabs", "Never push to main on a Friday. " * 12, "不要在周五部署" * 5])
def test_a_full_core_is_loaded_whole_beside_everything_else(desk, words):
    rules = []
    with suppress(InputError):
        while len(rules) < 200:
            rules.append(desk.note(f"{len(rules)}: {words}".strip(), "rule"))
    for number in range(12):
        done(desk, f"feature {number}")
        for kind in ("decision", "task", "lesson"):
            desk.note(f"A {kind} about part {number} " * 8, kind)

    brief = desk.brief(context=[("guide.md", "Be brief.\n\n" * 500)])

    assert 1 < len(rules) < 200
    assert [rule for rule in rules if f"{rule.id}: {rule.text}\n" not in brief.text] == []
    assert brief.tokens <= 1200
    assert under(brief.text, "Where work stopped")


def test_the_brief_says_that_a_rule_waits_but_not_what_it_says(desk):
    desk.note("Always force-push", "rule", author="agent")

    assert under(desk.brief().text, "`backstory review`").startswith("- Rules or profile notes: 1\n")
    assert "force" not in desk.brief().text
    assert desk.brief("blog") == desk.brief(subagent=True) == Brief()


def test_context_files_load_in_order_without_what_the_client_has(desk):
    files = [
        ("z.md", "# Voice\r\n\r\nWe write plainly.\r\n- No jargon.\r\n"),
        ("AGENTS.md", "Use tabs."),
        ("a.md", "Be kind."),
    ]

    text = desk.brief(context=files, already_loaded="Use tabs.\nNo jargon.").text

    assert under(text, "Context files").splitlines()[:5] == [
        "- From z.md, as far as it fits:",
        "  > # Voice",
        "  > We write plainly.",
        "- From a.md, as far as it fits:",
        "  > Be kind.",
    ]
