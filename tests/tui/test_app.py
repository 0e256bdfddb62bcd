import asyncio
import sys
import threading
from contextlib import asynccontextmanager, closing
from dataclasses import replace

import pytest

from backstory.clients.base import Machine
from backstory.local.launching import browsing
from backstory.local.launching.browsing import Offer
from backstory.local.launching.choices import Choices, remember
from backstory.local.resident import connect
from backstory.model.errors import StoreError
from backstory.model.notes import Note
from backstory.model.scopes import Caller
from backstory.tui.app import SessionsApp
from backstory.tui.rows import Rows
from tests.launches import Workplace

pytestmark = [
    pytest.mark.anyio,
    pytest.mark.skipif(sys.platform == "win32", reason="the clients here are scripts"),
]


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def work(home, monkeypatch):
    return Workplace(home, monkeypatch)


class Person:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def press(self, *keys, see=()):
        await self.pilot.press(*keys)
        await self.until(lambda: all(words in " ".join(self.screen.split()) for words in see))

    async def until(self, holds):
        for _ in range(3000):
            if holds():
                return
            await asyncio.sleep(0.02)
        pytest.fail(self.screen)

    async def go(self):
        await self.pilot.press("enter")
        await self.until(lambda: self.app.return_value)
        return self.app.return_value


@asynccontextmanager
async def at_the_app(work, through=lambda store: store):
    caller = Caller(folder=str(work.shop))
    with closing(connect(caller, models="present")) as store:
        async with SessionsApp(through(store), caller, Machine.current()).run_test(
            size=(80, 24), notifications=True
        ) as pilot:
            yield Person(pilot)


class Watched:
    """The real store, with a say in each answer."""

    def __init__(self, store, change):
        self._store, self._change = store, change

    def call(self, operation, returns, **arguments):
        return self._change(operation, self._store.call(operation, returns, **arguments), arguments)


async def test_a_session_is_found_by_what_was_said_previewed_and_resumed_as_chosen(work):
    work.session("refunds", "Add refunds to billing", "The webhook listens on port 48213.")
    work.session("logo", "Redraw the logo in green", "It is green.", client="codex")
    work.session("post", "Write about the webhook", folder=work.repository("blog"))
    (work.shop / "backstory.toml").write_text("[roles.qa]", encoding="utf-8")
    note = work.call("remember", Note, text="Deploys go to Fly.io", kind="decision", project="shop")

    async with at_the_app(work) as person:
        await person.press(
            see=["shop 2 sessions", "› Redraw the logo in green Codex", "It is green.", "^n New"]
        )
        assert "Write about" not in person.screen
        await person.press(*"48213", see=["› Add refunds", "Found The webhook listens", "Last turns"])
        await person.press("enter", see=["Enter resumes it in Claude Code", "none, or qa", "Fly.io"])
        await person.press("down", *"m1", "down", "right", "down", "right", "right", "down", *"qa")
        await person.press("down", "down", "space", "down", "space", see=["No brief."])
        await person.press(see=["▐ ▌ brief", "▐X▌ decision"])
        launch = await person.go()

    assert launch.choices == Choices("claude-code", "m1", "low", "plan", "qa", (note.id,))
    assert launch.arguments[1:4] == ["--resume=refunds", "--model=m1", "--effort=low"]
    assert ["Fly.io" in text for text in launch.files.values()] == [True]


async def test_another_project_is_picked_and_a_session_started_with_its_last_choices(work):
    blog = work.repository("blog")
    work.session("refunds", "Add refunds to billing")
    work.session("post", "Write a post", folder=blog)
    remember(blog, Choices("codex", "m2", "high"))

    async with at_the_app(work) as person:
        await person.press(see=["1 session"])
        await person.press("ctrl+p", see=["› shop this folder 1 session", "All projects 2 sessions"])
        await person.press("z", see=["No project has that name"])
        await person.press("backspace", *"bl", "enter", see=["blog 1 session", "Write a post"])
        await person.press("ctrl+n", see=["New session in blog", "[Codex]", "m2", "[high]"])
        await person.press("down", "down", "down", "left", see=["[bypass]", "skips permission checks"])
        launch = await person.go()

    assert (launch.action, launch.folder) == ("start", blog)
    assert launch.choices == Choices("codex", "m2", "high", "bypass")


async def test_a_session_whose_folder_is_gone_is_handed_to_another_client(work):
    work.session("old", "Add refunds. Never touch the ledger.", "Done.", folder="/gone/till")

    async with at_the_app(work) as person:
        await person.press(see=["All projects 1 session"])
        await person.press("enter", see=["Its own folder is gone"])
        await person.press("right", "right", see=["takes none at its start", "to Gemini CLI"])
        await person.press(*["down"] * 4, *"/no", "enter", see=["There is no folder /no"])
        await person.press("ctrl+u")
        launch = await person.go()

    assert (launch.action, launch.choices.client, launch.folder) == ("hand-off", "gemini-cli", work.shop)
    assert ["Never touch the ledger." in text for text in launch.files.values()] == [True]


async def test_a_new_session_warns_if_its_project_has_no_folder_here(work):
    work.session("refunds", "Add refunds to billing")
    work.session("old", "Count the cash", folder="/gone/till")

    async with at_the_app(work) as person:
        await person.press(see=["shop 1 session"])
        await person.press("ctrl+p", see=["All projects"])
        await person.press(*"till", "enter", see=["Count the cash"])
        await person.press("ctrl+n", see=["New session in shop", "till has no folder on this machine"])


async def test_context_that_comes_late_moves_no_cursor_and_hides_no_complaint(work, monkeypatch):
    remember(work.shop, Choices("codex", context=("brief", "kept.md")))
    may_come = threading.Event()
    late = [Offer("late.md", "file", "late.md")]
    monkeypatch.setattr(browsing, "offers", lambda *_: may_come.wait(60) and late)

    async with at_the_app(work) as person:
        await person.press("ctrl+n", see=["Enter starts Codex"])
        await person.press(*["down"] * 7, "enter", see=["'kept.md' is no note"])
        may_come.set()
        await person.press(see=["late.md"])
        await person.press(see=["'kept.md' is no note"])
        await person.press("space", see=["▐X▌ brief", "▐ ▌ earlier kept.md"])


async def test_stored_text_is_never_markup_or_terminal_control(work):
    hostile = "[b]x[/] [/no] \x1b[2J\x9b\u202e"
    folder = work.repository("[b]\x1b[2J")
    work.session("one", f"Fix {hostile} now", hostile, title=hostile, folder=folder)
    work.call("remember", Note, text=hostile, layer="shared")
    escaped = r"[b]x[/] [/no] \x1b[2J\x9b\u202e"

    async with at_the_app(work) as person:
        screens = []
        for keys, words in [
            ([], [f"› {escaped}", f"Agent {escaped}"]),
            (["enter"], [f"Resume: {escaped}", "fact [b]x[/] [/no]"]),
            (["escape", "ctrl+p"], ["Projects"]),
        ]:
            await person.press(*keys, see=words)
            screens.append(person.screen)

    assert not set("\x1b\x9b\u202e") & set("".join(screens))


async def test_empty_states_say_what_to_do(work):
    for program in work.programs.iterdir():
        if program.name != "git":
            program.unlink()

    async with at_the_app(work) as person:
        await person.press("enter", see=["No sessions here yet", "backstory setup"])
        await person.press("ctrl+n", see=["No client is installed"])
        await person.press("escape")
    assert (person.app.return_code, person.app.return_value) == (0, None)

    work.session("one", "Add refunds")
    async with at_the_app(work) as person:
        await person.press(*'"zq"', see=["No session matches", "Esc clears"])
        await person.press("escape", see=["› Add refunds"])


async def test_keys_work_during_a_search_and_its_failure_is_shown(work):
    work.session("one", "Add refunds")
    work.session("two", "Add invoices")
    may_end = threading.Event()

    def stuck(operation, answer, _):
        if operation == "search":
            may_end.wait(60)
            raise StoreError("The store is [/gone].")
        return answer

    async with at_the_app(work, lambda store: Watched(store, stuck)) as person:
        await person.press("a", see=["searching…", "› Add invoices"])
        await person.press("down", see=["› Add refunds"])
        may_end.set()
        await person.press(see=["The store is [/gone].", "2 of 2 sessions", "› Add refunds"])


async def test_of_ten_thousand_sessions_only_those_in_view_are_drawn(work, monkeypatch):
    work.session("one", "Add refunds")
    drawn = set()

    def multiplied(operation, answer, arguments):
        if operation != "sessions":
            return answer
        return [replace(answer[0], title=f"Job {n}.") for n in range(arguments["limit"] or 10_000)]

    async with at_the_app(work, lambda store: Watched(store, multiplied)) as person:
        rows = person.app.query_one(Rows)
        draw = rows._draw
        monkeypatch.setattr(
            rows, "_draw", lambda one, width: drawn.add(one.session.title) or draw(one, width)
        )
        await person.press(see=["10,000 sessions", "Job 6."])
        await person.press("pagedown", "down", see=["› Job 8."])
        await person.press(*"9999", see=["› Job 9999."])

    assert 0 < len(drawn) < 60


async def test_the_app_quits_cleanly_in_the_middle_of_a_search(work):
    work.session("one", "Add refunds")
    may_end = threading.Event()

    def late(operation, answer, _):
        return answer if operation != "search" or may_end.wait(60) else []

    async with at_the_app(work, lambda store: Watched(store, late)) as person:
        await person.press("a", see=["searching…"])
        await person.press("ctrl+c")
        may_end.set()

    assert (person.app.return_code, person.app.return_value) == (0, None)
