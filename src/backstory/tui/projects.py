"""Picking a project."""

from collections.abc import Sequence
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Static

from backstory.model.projects import KnownProject
from backstory.model.wording import count
from backstory.tui.rows import MOVES, Rows
from backstory.tui.text import ACCENT, QUIET, line

ALL = "All projects"


class ProjectPicker(ModalScreen[str]):
    """Ends with a project's name, with "" for all of them, or with None if it is left."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "Open", priority=True),
        *MOVES,
        Binding("escape", "dismiss", "Back"),
    ]

    def __init__(self, projects: Sequence[KnownProject], current: str | None) -> None:
        super().__init__()
        self._current, self._projects = current, list(projects)
        everything = KnownProject("", sum(one.sessions for one in projects), 0, ())
        self._projects.insert(bool(current), everything)
        self._rows = Rows(self._row)
        self._wanted: str | None = None

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Static("Projects", classes="heading")
            yield Input(placeholder="Type to narrow the list", compact=True)
            yield Static("No project has that name. Type less, or press Esc.", classes="empty")
            yield self._rows
        yield Footer()

    def on_mount(self) -> None:
        self._narrow("")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()
        self._narrow(event.value)

    def _narrow(self, typed: str) -> None:
        if (wanted := typed.strip().casefold()) == self._wanted:
            return
        self._wanted = wanted
        self._rows.show([one for one in self._projects if wanted in (one.name or ALL).casefold()])
        self.query_one(".empty").display = not self._rows.items

    def action_move(self, rows: int, pages: int) -> None:
        self._rows.move(rows, pages)

    @on(Rows.Chosen)
    def action_choose(self) -> None:
        self.query_one(Input).call_later(self._choose)  # after the letters that it has still to take in

    def _choose(self) -> None:
        self._narrow(self.query_one(Input).value)
        if self.is_active and (project := self._rows.current):
            self.dismiss(project.name)

    def _row(self, project: KnownProject, width: int) -> Text:
        here = "this folder  " * (project.name == self._current)
        sessions = f"{count(project.sessions, 'session'):>15}"
        name = line(project.name or ALL, "" if project.name else "italic", width=width - len(here + sessions))
        return Text.assemble(name, (here, ACCENT), (sessions, QUIET))
