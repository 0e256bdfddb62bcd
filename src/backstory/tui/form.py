"""Choosing how a client is started."""

from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Footer, Input, Label, Static

from backstory.clients.base import Machine
from backstory.clients.launchable import LAUNCHABLE
from backstory.clients.launching import ROLE_VARIABLE
from backstory.clients.registry import title_of
from backstory.local.launching import browsing
from backstory.local.launching.browsing import Offer
from backstory.local.launching.choices import BRIEF, Choices, installed, remembered
from backstory.local.launching.planning import Launch, chosen_folder, hindrance, plan
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.tui.background import in_background
from backstory.tui.fields import AnyOf, OneOf
from backstory.tui.text import FAULT, QUIET, WARNING, line

_THE_BRIEF = Offer(BRIEF, "brief", "Rules, decisions and where work stopped")


class LaunchForm(ModalScreen[Launch]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "go", "Go", priority=True),
        Binding("up", "step(-1)", show=False, priority=True),
        Binding("down", "step(1)", "Field", key_display="↑↓", priority=True),
        Binding("escape", "dismiss", "Back"),
    ]

    def __init__(
        self,
        caller: Caller,
        machine: Machine,
        folder: Path,
        doubt: str,
        project: str | None,
        session: Session | None,
    ) -> None:
        """`doubt` says why `folder` may be the wrong one."""
        super().__init__()
        self._caller, self._machine, self._folder = caller, machine, folder
        self._doubt, self._project, self._session = doubt, project, session
        self._last, self._roles = remembered(folder), browsing.roles_at(folder)
        self._client = OneOf("client", self._client_changed)
        self._effort, self._mode = OneOf("effort", self._say_outlook), OneOf("mode", self._say_outlook)
        self._model = Input(placeholder="the client's default", compact=True, id="model")
        self._role = Input(
            machine.env.get(ROLE_VARIABLE) or self._last.role,
            placeholder=line(", or ".join(["none", *self._roles])).plain,
            suggester=SuggestFromList(self._roles),
            compact=True,
            id="role",
        )
        self._where = Input(placeholder=line(str(folder)).plain, compact=True, id="folder")
        self._ticks = AnyOf(compact=True, id="context")
        self._outlook = Static(id="outlook")
        self._course, self._listed_for = Text(), ("", "")

    def compose(self) -> ComposeResult:
        fields: dict[str, Widget] = {
            "Client": self._client,
            "Model": self._model,
            "Effort": self._effort,
            "Mode": self._mode,
            "Role": self._role,
            "Folder": self._where,
            "Context": self._ticks,
        }
        heading = f"Resume: {self._session.title}" if self._session else f"New session in {self._folder.name}"
        with Vertical(classes="dialog"):
            yield Static(line(heading), classes="heading")
            for label, field in fields.items():
                yield Horizontal(Label(label), field, classes=f"field {field.id}")
            yield self._outlook
        yield Footer()

    def on_mount(self) -> None:
        clients = {client: title_of(client) for client in installed(self._machine)}
        own = self._session.client if self._session else ""
        self._client.offer(clients, own if own in clients else self._last.client)
        self._list([], self._last.context)
        self._client_changed()
        self._load_offers()
        (self._client if self._client.can_focus else self._model).focus()

    def action_step(self, by: int) -> None:
        if not (self.focused is self._ticks and self._ticks.step(by)):
            (self.focus_next if by > 0 else self.focus_previous)()

    def _client_changed(self) -> None:
        client = self._client.value
        last, launching = remembered(self._folder, client), LAUNCHABLE[client]
        self._model.value = last.model
        unset = "unset" if launching.efforts else f" {title_of(client)} takes none at its start"
        self._effort.offer({"": unset} | {name: name for name in launching.efforts}, last.effort)
        self._mode.offer({"": "unset"} | {name: name for name in launching.modes}, last.mode)
        self._foresee()

    def on_descendant_focus(self) -> None:
        for row in self.query(".field"):
            row.query_one(Label).set_class(self.focused in row.children, "current")

    def on_input_changed(self, event: Input.Changed) -> None:
        event.stop()

    def on_input_blurred(self, event: Input.Blurred) -> None:
        if self._listed_for != (self._role.value, self._where.value):
            self._load_offers()
            self._foresee()

    @work(exclusive=True, group="offers")
    async def _load_offers(self) -> None:
        role, typed = self._listed_for = self._role.value, self._where.value
        offers = await in_background(
            lambda: browsing.offers(self._caller, self._chosen_folder(typed), self._project, role.strip()),
            self._complain,
        )
        if offers is not None:
            self._list(offers, tuple(self._ticks.selected))

    def _list(self, offers: list[Offer], ticked: tuple[str, ...]) -> None:
        known = {offer.item: offer for offer in (_THE_BRIEF, *offers)}
        # What was chosen before stays in view, so that it can be unticked even if it is gone.
        known |= {item: Offer(item, "earlier", item) for item in ticked if item not in known}
        listed = sorted(known.values(), key=lambda offer: offer.item != BRIEF and offer.item not in ticked)
        labels = {
            one.item: Text.assemble((f"{one.kind:10}", QUIET), line(one.label, longest=120)) for one in listed
        }
        self._ticks.offer(labels, ticked)

    def _chosen_folder(self, typed: str) -> Path:
        return chosen_folder(typed.strip()) if typed.strip() else self._folder

    @work(exclusive=True, group="outlook")
    async def _foresee(self) -> None:
        client, typed = self._client.value, self._where.value
        course = await in_background(lambda: self._what_enter_does(client, typed), self._complain)
        if course:
            self._course = course
            self._say_outlook()

    def _what_enter_does(self, client: str, typed: str) -> Text:
        session, title, folder = self._session, title_of(client), self._chosen_folder(typed)
        if session is None:
            text = Text(f"Enter starts {title}.")
        elif why := hindrance(session, client, folder, self._machine):
            text = line(f"{why} Enter hands its goal, constraints, state and files to {title}.")
        else:
            text = Text(f"Enter resumes it in {title}.")
        if self._doubt and not typed.strip():
            text.append(" ").append(line(f"{self._doubt}: check the one above.", WARNING))
        return text

    @on(AnyOf.SelectedChanged)
    def _say_outlook(self) -> None:
        text = self._course.copy()
        if BRIEF not in self._ticks.selected:
            text.append(" No brief.", QUIET)
        if self._choices().skips_permissions:
            text.append(" This mode skips permission checks, for this start only.", f"bold {FAULT}")
        self._outlook.update(text)

    def _complain(self, fault: str) -> None:
        self._outlook.update(line(fault, FAULT))

    def _choices(self) -> Choices:
        typed = self._model.value, self._effort.value, self._mode.value, self._role.value
        return Choices(self._client.value, *typed, tuple(self._ticks.selected))

    def action_go(self) -> None:
        # A field may still have letters to take in.
        (self.focused or self).call_later(lambda: self._go(self._choices(), self._where.value))

    @work(exclusive=True, group="go")
    async def _go(self, choices: Choices, typed: str) -> None:
        self.workers.cancel_group(self, "outlook")  # or it might write over a complaint

        def planned() -> Launch:
            return plan(
                choices, self._chosen_folder(typed), self._machine, self._caller, session=self._session
            )

        if (launch := await in_background(planned, self._complain)) and self.is_active:
            self.dismiss(launch)
