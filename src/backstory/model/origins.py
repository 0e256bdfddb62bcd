"""What lies behind a file. These fields are also those of `backstory why --json`."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backstory.model.notes import NoteKind, NoteStatus


@dataclass(frozen=True, slots=True)
class Quote:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Origin:
    """One request that changed the file, one commit of it, or one note about it."""

    id: str
    """The last edit's, the commit's turn's, or the note's."""
    kind: Literal["session", "commit"] | NoteKind
    time: datetime
    project: str | None
    text: str
    """The request, the commit's message or the note, at most 600 characters."""
    session: str | None = None
    client: str | None = None
    asked: tuple[Quote, ...] = ()
    """The request, then any short go-ahead that followed it."""
    said: Quote | None = None
    """What the agent said of the change."""
    commit: str | None = None
    author: str | None = None
    status: NoteStatus | None = None


@dataclass(frozen=True, slots=True)
class Why:
    file: str
    """Its path inside the repository."""
    origins: tuple[Origin, ...] = ()
    """The newest first."""
    more: bool = False
    """Whether the limit left older ones out."""
