from dataclasses import dataclass

from backstory.model.notes import Note
from backstory.model.projects import Place
from backstory.model.results import StoredTurn


@dataclass(frozen=True, slots=True)
class Shared:
    """A note, or a session's turns, as they go to a server."""

    id: str
    store: str
    url: str
    project: Place | None
    note: Note | None
    turns: tuple[StoredTurn, ...]
    sent: int
    """How many turns were new there, or 1 for a note that was new or had changed. 0 in a dry run."""
