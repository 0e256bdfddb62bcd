"""What a step of a dream is given, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from backstory.model.changes import Change
from backstory.model.notes import Note
from backstory.model.results import Session, StoredTurn
from backstory.model.scopes import Caller
from backstory.recall.models import Models
from backstory.settings import Settings


@dataclass(frozen=True, slots=True)
class Observation:
    """Something seen in one session. It is kept, so that a later dream finds it without reading again."""

    kind: str
    key: str
    """What it is looked up by."""
    turn: str
    """The id of the turn that it was seen in."""
    data: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Snapshot:
    connection: Connection
    """One read transaction."""
    caller: Caller
    settings: Settings
    models: Models
    now: datetime
    sessions: Sequence[Session]
    """Those that are new or have grown since the last applied dream, or those that were chosen."""
    notes: Sequence[Note]
    """Those that anyone but a dream has written, or reported an outcome on, since then."""
    steering: str
    proposed: Sequence[Change]
    """What the earlier steps of this dream propose."""
    keep: Callable[[Observation], None] = lambda _: None
    """For what was costly to derive from a session. It lasts as long as what the step observed there."""


@dataclass(frozen=True, slots=True)
class Step:
    name: str
    propose: Callable[[Snapshot], Iterable[Change]]
    """Its cost follows what is new, not the size of the store. It proposes nothing that is already so."""
    observe: Callable[[Session, Sequence[StoredTurn]], Iterable[Observation]] | None = None
    """Called with all the turns of each session to be dreamed, before any step proposes."""
