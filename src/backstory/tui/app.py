"""A project's sessions, with a search above them and a preview beside them."""

import asyncio
import threading
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalScroll
from textual.screen import Screen
from textual.theme import Theme
from textual.widgets import Footer, Input, Static

from backstory.clients.base import Machine
from backstory.clients.registry import title_of
from backstory.local.launching import browsing
from backstory.local.launching.browsing import Match
from backstory.local.launching.choices import require_installed
from backstory.local.launching.planning import Launch, chosen_folder, folder_at
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.model.wording import count
from backstory.transport import Transport
from backstory.tui.background import in_background
from backstory.tui.form import LaunchForm
from backstory.tui.preview import preview
from backstory.tui.projects import ALL, ProjectPicker
from backstory.tui.rows import MOVES, Rows
from backstory.tui.text import ACCENT, FAULT, QUIET, WARNING, line, when

FIRST_ROWS = 100
# While keys still come, no search or preview is begun that would be thrown away.
_TYPING_SECONDS, _MOVING_SECONDS = 0.12, 0.04
_NO_SESSIONS = "No sessions here yet.\n\nCtrl+N starts one, and Ctrl+P shows other projects.\n"
_NO_SESSIONS += "To take in your clients' history, quit and run `backstory setup`."
_NO_MATCH = "No session matches.\n\nEsc clears the search, and Ctrl+P looks in other projects."
_THEME = Theme(
    "backstory",
    primary=ACCENT,
    accent=ACCENT,
    warning=WARNING,
    error=FAULT,
    foreground="#dfe3ea",
    background="#14171c",
    surface="#1b1f26",
    panel="#262c36",
)


class SessionsScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (130, "-wide")]  # noqa: RUF012 - Textual declares it
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "resume", "Resume", priority=True),
        *MOVES,
        Binding("ctrl+n", "new", "New", priority=True),
        Binding("ctrl+p", "projects", "Project", priority=True),
        Binding("tab", "app.focus_next", "Preview"),
        Binding("escape", "back", "Quit"),
    ]

    def __init__(self, store: Transport, caller: Caller, machine: Machine) -> None:
        super().__init__()
        self._store, self._caller, self._machine = store, caller, machine
        self._now = datetime.now(UTC)
        self._here: str | None = None
        self._project: str | None = None
        self._sessions: Sequence[Session] = ()
        self._is_listed, self._searching = asyncio.Event(), threading.Lock()
        self._shown_for: str | None = None
        self._search = Input(placeholder="Type to search what was said and done", compact=True, id="search")
        self._rows = Rows(self._row)
        # Held, and not looked up: an answer may still come while the screen is being taken down.
        self._status, self._empty = Static(id="status"), Static("Loading…", classes="empty")
        self._preview = Static(id="preview")
        self._scroller = VerticalScroll(self._preview)
        self._panes = Container(self._rows, self._scroller, id="panes")

    def compose(self) -> ComposeResult:
        yield self._status
        yield self._search
        yield self._empty
        yield self._panes
        yield Footer()

    @work
    async def on_mount(self) -> None:
        self._here = await in_background(
            lambda: browsing.current_project(self._store, self._caller.folder), self._complain
        )
        self._open(self._here)

    @work(exclusive=True, group="sessions")
    async def _open(self, project: str | None) -> None:
        self._project, self._shown_for = project, None
        self.workers.cancel_group(self, "search")
        self._is_listed.clear()
        for limit in (FIRST_ROWS, None):
            found = await in_background(
                partial(browsing.sessions_of, self._store, project, limit), self._complain
            )
            self._sessions = found = found or []
            if not self._query:
                self._show([Match(one) for one in found], "")
            if len(found) < FIRST_ROWS:
                break
        self._is_listed.set()
        if self._query:
            self._find()

    @property
    def _query(self) -> str:
        return self._search.value.strip()

    def on_input_changed(self) -> None:
        self._find()

    @work(exclusive=True, group="search")
    async def _find(self) -> None:
        await self._is_listed.wait()
        if not (query := self._query):
            self._show([Match(one) for one in self._sessions], "")
            return
        await asyncio.sleep(_TYPING_SECONDS)
        named = await asyncio.to_thread(browsing.matches, self._sessions, query)
        if named:
            self._show(named, query)
        self._say("searching…")
        found = await in_background(lambda: self._searched(query), self._complain)
        self._show(found or named, query)

    def _searched(self, query: str) -> list[Match]:
        """A search cannot be cancelled, so they take turns, and one that was typed over is left out."""
        with self._searching:
            hits = browsing.hits_for(self._store, query, self._project) if query == self._query else []
        return browsing.matches(self._sessions, query, hits)

    def _show(self, found: Sequence[Match], query: str) -> None:
        # A later answer to the same query only adds rows at the end.
        cursor, self._shown_for = self._rows.cursor if query == self._shown_for else 0, query
        total = count(len(self._sessions), "session")
        self._say(f"{len(found):,} of {total}" if query else total)
        self._empty.update(Text(_NO_MATCH if self._sessions else _NO_SESSIONS))
        self._empty.display, self._panes.display = not found, bool(found)
        self._rows.show(found, cursor)

    def _say(self, state: str) -> None:
        project = line(self._project or ALL, f"bold {ACCENT}", longest=40)
        self._status.update(Text("  ").join([Text("Backstory", "bold"), project, Text(state, QUIET)]))

    def _complain(self, fault: str) -> None:
        self.notify(line(fault).plain, severity="error", markup=False, timeout=15)

    def _row(self, match: Match, width: int) -> Text:
        session = match.session
        about = [
            *[line(session.project or "", QUIET, width=width // 7)] * (self._project is None),
            line(title_of(session.client).partition(" ")[0], QUIET, width=8),
            Text(f"{when(session.ended, self._now):>10}", QUIET),
        ]
        is_aside = session.parent or session.interactive is False or not session.turns
        title = "↳ " * bool(session.parent) + (
            session.title or ("(untitled)" if session.turns else "(empty)")
        )
        room = width - sum(part.cell_len + 2 for part in about)
        return Text("  ").join([line(title, QUIET if is_aside else "", width=room), *about])

    def on_rows_moved(self) -> None:
        self._load_preview()

    @work(exclusive=True, group="preview")
    async def _load_preview(self) -> None:
        await asyncio.sleep(_MOVING_SECONDS)
        if match := self._rows.current:
            detail = await in_background(
                lambda: browsing.ending_of(self._store, match.session),
                lambda fault: self._preview.update(line(fault, FAULT)),
            )
            if detail:
                self._preview.update(preview(match, detail, self._query))
                self._scroller.scroll_home(animate=False)

    def action_move(self, rows: int, pages: int) -> None:
        self._rows.move(rows, pages)

    def action_back(self) -> None:
        if self.focused is not self._search:
            self._search.focus()
        elif self._search.value:
            self._search.clear()
        else:
            self.app.exit()

    @work(exclusive=True, group="dialog")
    async def action_projects(self) -> None:
        known = await in_background(lambda: browsing.projects(self._store, self._here), self._complain)
        if known is not None:
            self.app.push_screen(ProjectPicker(known, self._here), self._picked)

    def _picked(self, project: str | None) -> None:
        if project is not None:
            self._open(project or None)

    @on(Rows.Chosen)
    @work(exclusive=True, group="dialog")
    async def action_resume(self) -> None:
        # Enter may follow the last letter at once, and must not take a row of the list before it.
        while self._search.message_queue_size or self._shown_for != self._query:
            await asyncio.sleep(_MOVING_SECONDS)
        if match := self._rows.current:
            await self._ask(match.session.project, match.session)

    @work(exclusive=True, group="dialog")
    async def action_new(self) -> None:
        await self._ask(self._project, None)

    async def _ask(self, project: str | None, session: Session | None) -> None:
        if not await in_background(lambda: require_installed(self._machine), self._complain):
            return
        if found := await in_background(lambda: self._folder_for(project, session), self._complain):
            self.app.push_screen(LaunchForm(self._caller, self._machine, *found, project, session), self._go)

    def _folder_for(self, project: str | None, session: Session | None) -> tuple[Path, str]:
        """With why it may be the wrong one, if it only stands in."""
        if session and (own := folder_at(session.folder)):
            return own, ""
        doubt = "Its own folder is gone" if session and session.folder else ""
        if project not in (None, self._here):
            if checkout := browsing.folder_of(self._store, project):
                return checkout, doubt
            doubt = doubt or f"{project} has no folder on this machine"
        return chosen_folder(self._caller.folder or "~"), doubt

    def _go(self, launch: Launch | None) -> None:
        if launch:
            self.app.exit(launch)


class SessionsApp(App[Launch]):
    TITLE = "Backstory"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+c", "quit", show=False, priority=True)]

    def __init__(self, store: Transport, caller: Caller, machine: Machine) -> None:
        super().__init__()
        self._first_screen = partial(SessionsScreen, store, caller, machine)
        self.register_theme(_THEME)
        self.theme = _THEME.name

    def get_default_screen(self) -> Screen[None]:
        return self._first_screen()
