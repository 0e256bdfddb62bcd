"""What touches a named thing."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

EntityKind = Literal["file", "symbol", "service", "library", "ticket"]
How = Literal["changed", "read", "named", "cites", "includes"]


@dataclass(frozen=True, slots=True, order=True)
class Entity:
    kind: EntityKind
    name: str


@dataclass(frozen=True, slots=True)
class Touch:
    id: str
    """A note's id, or a session's key."""
    kind: str
    """`session`, or the note's kind."""
    how: How
    """A note `cites` a turn or file that touches it, and a theme `includes` a session or note that does."""
    text: str
    """A session's title, or the part of a note that names it."""
    project: str | None
    first: datetime
    last: datetime
    turn: str | None = None
    """The session's latest turn that touches it in this way."""
    client: str | None = None


@dataclass(frozen=True, slots=True)
class Neighbour:
    kind: EntityKind
    name: str
    shared: int
    """How many sessions and notes touch both."""


@dataclass(frozen=True, slots=True)
class Touches:
    name: str
    kind: EntityKind | None = None
    """None where no text shows what the name stands for."""
    themes: tuple[Touch, ...] = ()
    notes: tuple[Touch, ...] = ()
    sessions: tuple[Touch, ...] = ()
    related: tuple[Neighbour, ...] = ()
    more: bool = False
    """Older notes or sessions were left out."""
