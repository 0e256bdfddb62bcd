"""What the operations for looking through history return."""

from dataclasses import dataclass
from datetime import date, datetime

from backstory.model.notes import Note
from backstory.model.results import Digest, Injection, Session, StoredTurn


@dataclass(frozen=True, slots=True)
class Facets:
    """What a filter can choose from."""

    projects: tuple[str, ...]
    clients: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Located:
    id: str
    """Of a session, its key."""
    kind: str
    """`turn`, `session`, or the note's kind."""
    session: str | None = None
    """The key of a turn's session."""
    title: str = ""
    """Of that session."""


@dataclass(frozen=True, slots=True)
class Placed:
    injection: Injection
    after: str | None
    """The turn that it followed. None where it came before the first of the page."""


@dataclass(frozen=True, slots=True)
class Transcript:
    session: Session
    digest: Digest
    offset: int
    turns: tuple[StoredTurn, ...]
    injections: tuple[Placed, ...]
    parent: Session | None
    subagents: tuple[Session, ...]
    is_own: bool
    """Whether it is the caller's owner's."""


@dataclass(frozen=True, slots=True)
class ProjectState:
    """Where a project stands."""

    latest: Session
    digest: Digest
    open_tasks: int


@dataclass(frozen=True, slots=True)
class Day:
    """The sessions that were last active on it."""

    date: date
    sessions: int
    turns: int


@dataclass(frozen=True, slots=True)
class Given:
    """One injection, without its text."""

    time: datetime
    moment: str
    tokens: int
    items: int
    session: Session | None
    """None until its transcript has been captured."""


@dataclass(frozen=True, slots=True)
class Overview:
    projects: tuple[ProjectState, ...]
    """The most lately active, whenever that was."""
    days: tuple[Day, ...]
    """Each of the period, the oldest first."""
    injections: dict[str, int]
    """By moment."""
    tokens: int
    latest: tuple[Given, ...]
    most_recalled: tuple[tuple[Note, int], ...]
    """With how many of the latest injections had it."""
