"""A dream's log and its change set, as operations return them."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from backstory.model.changes import Change
from backstory.model.notes import NoteKind

DREAM = "d-"
TRIALS = "dream-trials"
"""In the data folder: copies of a store, while change sets are tried on them."""

# An "outdated" change waited until a later dream took its place.
ChangeState = Literal["waiting", "applied", "skipped", "discarded", "undone", "outdated"]
Ending = Literal["finished", "cancelled", "failed", "unfinished"]


@dataclass(frozen=True, slots=True)
class Proposal:
    """A change, with what a person needs in order to judge it."""

    number: int
    step: str
    change: Change
    kind: NoteKind
    place: str
    """The note's path, or the folder of a new one that has none yet."""
    before: str
    """The note's text when it was dreamed; "" for a new one."""
    state: ChangeState = "waiting"
    why: str = ""
    """Why it was skipped, still waits, or could not be undone."""


@dataclass(frozen=True, slots=True)
class Recall:
    """How well the same questions are answered without a change set and with it."""

    source: Literal["your questions", "the store"]
    questions: int
    before: float
    after: float

    @property
    def is_no_worse(self) -> bool:
        return self.after >= self.before


@dataclass(frozen=True, slots=True)
class Dream:
    id: str
    started: datetime
    ending: Ending = "unfinished"
    """An unfinished dream is running, or was killed."""
    seconds: float = 0.0
    sessions: int = 0
    """How many it read."""
    postponed: int = 0
    """Of those, how many wait for the next dream."""
    trouble: str = ""
    """Why they wait, or why it failed."""
    steering: str = ""
    model: str | None = None
    tokens: int = 0
    dropped: int = 0
    """How many of the model's claims no turn bore out."""
    recall: Recall | None = None
    counts: dict[ChangeState, int] = field(default_factory=dict)
    changes: tuple[Proposal, ...] = ()
    """Left out in a list of dreams."""


@dataclass(frozen=True, slots=True)
class DreamProgress:
    id: str
    stage: str
    done: int
    total: int
    tokens: int


@dataclass(frozen=True, slots=True)
class CheckUp:
    """What one unattended run found."""

    time: datetime
    faults: tuple[str, ...] = ()
    """The checks of `doctor` that failed, by name, and "dream" if the dream did."""


@dataclass(frozen=True, slots=True)
class DreamStatus:
    last: Dream | None
    running: DreamProgress | None
    waiting: int
    """Changes."""
    notice: str | None
    check_up: CheckUp | None
