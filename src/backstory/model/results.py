"""What operations return. Their fields are also those of `--json` and of the HTTP routes."""

from dataclasses import dataclass, field
from datetime import datetime

from backstory.model.history import Form, Todo
from backstory.model.notes import Note


@dataclass(frozen=True, slots=True)
class Hit:
    """One result of a search."""

    id: str
    kind: str
    """`turn`, the note's kind, or `outside` for an outside source's."""
    text: str
    """The part that answers, at most 600 characters."""
    time: datetime
    project: str | None
    score: float
    session: str | None = None
    source_id: str | None = None
    client: str | None = None
    speaker: str | None = None
    signals: dict[str, float] | None = None
    """What each signal added to the score, when asked to explain."""
    conflicts_with: tuple[str, ...] = ()
    """Other notes among the hits that may say otherwise on this subject. The newer one leads."""
    store: str | None = None
    """The outside source that it came from, or its store where others are attached."""
    stale: tuple[str, ...] = ()
    """What has since become of the files, symbols and branch that it speaks of."""


@dataclass(frozen=True, slots=True)
class Session:
    """One conversation or run in history, without its turns."""

    id: str
    """The id that its source gave it."""
    key: str
    """Unique in the store, where two sources use one id."""
    client: str
    project: str | None
    title: str
    started: datetime
    ended: datetime
    turns: int
    folder: str | None
    worktree: str | None
    branch: str | None
    model: str | None
    interactive: bool | None
    parent: str | None


@dataclass(frozen=True, slots=True)
class StoredTurn:
    id: str
    source_id: str
    session: str
    client: str
    project: str | None
    form: Form
    speaker: str
    text: str
    time: datetime
    thread: str | None
    branch: str | None
    model: str | None
    files: tuple[str, ...]
    output: str
    exit_code: int | None
    todos: tuple[Todo, ...]
    diff: str = ""


@dataclass(frozen=True, slots=True)
class Digest:
    """A session in a few lines, made by rules from its turns."""

    asked: str = ""
    last_asked: str = ""
    investigated: tuple[str, ...] = ()
    """Files that were read and not changed."""
    changed: tuple[str, ...] = ()
    completed: tuple[str, ...] = ()
    """Subjects of its commits, or else its finished todos."""
    reported: str = ""
    """What the agent said of its last change, where the talk went on after that."""
    outcome: str = ""
    next: tuple[str, ...] = ()
    last_words: str = ""
    """What the agent said last in a turn that it did not finish."""
    question: str = ""
    """What the agent asked last, and got no answer to."""
    unfinished: bool = False
    """It stopped in the middle of a turn, or is still running."""
    evidence: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The ids of the turns behind each field."""


@dataclass(frozen=True, slots=True)
class Detail:
    """A note, a turn among its neighbours, or a session with its digest and a page of its turns."""

    id: str
    kind: str
    note: Note | None = None
    session: Session | None = None
    digest: Digest | None = None
    turns: tuple[StoredTurn, ...] = ()
    more: int | None = None
    """The offset of the next page, if there is one."""
    stale: tuple[str, ...] = ()
    """Of the note or the turn, as a hit says it."""


@dataclass(frozen=True, slots=True)
class Conflict:
    """Two current notes that may contradict each other."""

    newer: Note
    older: Note


@dataclass(frozen=True, slots=True)
class Brief:
    text: str = ""
    """Empty where there is nothing worth saying."""
    reasons: dict[str, str] = field(default_factory=dict)
    """Why each item is in it, by id."""
    left_out: dict[str, int] = field(default_factory=dict)
    tokens: int = 0


@dataclass(frozen=True, slots=True)
class Injection:
    time: datetime
    client: str
    session: str
    moment: str
    brief: Brief


@dataclass(frozen=True, slots=True)
class Recorded:
    added: int = 0
    known: int = 0
    """Turns that were there already, or were forgotten."""


@dataclass(frozen=True, slots=True)
class Forgotten:
    notes: int = 0
    turns: int = 0
    sessions: int = 0
    projects: int = 0
    derived: int = 0
    """Those of the notes that went because all their evidence did."""
    backups: int = 0
    """Copies of the store in its folder, which are deleted whole."""
    exports: tuple[str, ...] = ()
    """Files that were exported or imported. They are out of reach, and may still hold it."""
    scrubbed: bool = True
    """False if a long read elsewhere, or a full disk, left the text in the store's files for now."""
    vault_files: int = 0
    unreached: tuple[str, ...] = ()
    """A sentence for each vault, or file of one, that may still hold it."""
    remains: str | None = field(default=None, compare=False)
    """Where the database keeps deleted text that Backstory cannot clear."""
    states: int = 0
    """Sessions that an agent framework can no longer resume."""

    @property
    def items(self) -> int:
        return self.notes + self.turns + self.sessions + self.projects


@dataclass(frozen=True, slots=True)
class Exported:
    path: str
    size: int
    projects: int
    sessions: int
    turns: int
    notes: int
    events: int
    tombstones: int
    states: int


@dataclass(frozen=True, slots=True)
class Merged:
    """What an export added to a store. In a dry run, what the export holds."""

    projects: int = 0
    sessions: int = 0
    turns: int = 0
    notes: int = 0
    updated: int = 0
    """Notes that were there, and have changed."""
    events: int = 0
    erased: Forgotten = Forgotten()
    """What the other side had forgotten."""


@dataclass(frozen=True, slots=True)
class Status:
    store: str
    size: int
    projects: int
    sessions: dict[str, int]
    """By client."""
    turns: int
    notes: int
    last_capture: datetime | None
    unembedded: int
    """Passages that can so far be found by words only."""
    skipped: dict[str, int]
    """Records that capture could not read, by reason."""
    paused: bool
