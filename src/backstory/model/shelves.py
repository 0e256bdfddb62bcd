"""Notes, tasks and themes a page at a time, as a person browses them."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from backstory.model.graph import EntityKind
from backstory.model.notes import Note, NoteKind, TaskState
from backstory.model.results import Session


@dataclass(frozen=True, slots=True)
class Shelf:
    notes: tuple[Note, ...]
    more: int | None = None
    """The offset of the next page, if there is one."""


@dataclass(frozen=True, slots=True)
class Citation:
    """The start of a turn that a note rests on."""

    id: str
    speaker: str
    form: str
    text: str
    time: datetime


@dataclass(frozen=True, slots=True)
class Outcome:
    time: datetime
    worked: bool
    observed: bool
    """Read from a session's commands, and not reported."""


@dataclass(frozen=True, slots=True)
class Story:
    """A note with all that surrounds it."""

    note: Note
    is_own: bool
    chain: tuple[Note, ...]
    """It, what it replaced and what replaced it, the newest first."""
    quotes: tuple[Citation, ...]
    worked: int
    failed: int
    outcomes: tuple[Outcome, ...]
    """The latest."""
    themes: dict[str, str]
    """The names of those that include it, by id."""


@dataclass(frozen=True, slots=True)
class Lane:
    state: TaskState
    """Cancelled tasks are with those that are done."""
    total: int
    tasks: tuple[Note, ...]


@dataclass(frozen=True, slots=True)
class ThemeCard:
    id: str
    name: str
    summary: str
    projects: tuple[str, ...]
    sessions: int
    notes: int
    time: datetime
    """When it was last worked on."""


@dataclass(frozen=True, slots=True)
class ThemeShelf:
    themes: tuple[ThemeCard, ...]
    more: int | None = None


@dataclass(frozen=True, slots=True)
class Members:
    sessions: tuple[Session, ...]
    notes: tuple[Note, ...]
    more: int | None = None


@dataclass(frozen=True, slots=True)
class Node:
    id: str
    """A note's or theme's id, or an entity's name."""
    group: Literal["entity", "theme", "note"]
    kind: NoteKind | EntityKind
    label: str


@dataclass(frozen=True, slots=True)
class Graph:
    nodes: tuple[Node, ...] = ()
    edges: tuple[tuple[int, int], ...] = ()
    """Pairs of places in `nodes`."""
    focus: int | None = None
    more: bool = False
    """Something was left out for lack of room."""


@dataclass(frozen=True, slots=True)
class DaySpend:
    day: date
    dreamed: int
    """Tokens that dreams spent on a language model."""
    injected: int


@dataclass(frozen=True, slots=True)
class Caps:
    model: str
    daily: int
    run: int
    booked_today: int
    """By every store of this data folder, which is what the daily cap counts."""


@dataclass(frozen=True, slots=True)
class Spend:
    days: tuple[DaySpend, ...]
    """The oldest first."""
    caps: Caps | None
    """None where no language model is turned on."""
