"""What is known: notes, their kinds and their places."""

import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Literal, Self

from backstory.model.ids import derived_id
from backstory.model.scopes import Audience
from backstory.model.users import is_user

NoteKind = Literal["decision", "fact", "lesson", "task", "rule", "profile", "reference", "theme"]
# "expired" is never stored: `Note.seen_at` gives it.
NoteStatus = Literal["current", "superseded", "pending", "archived", "expired"]
TaskState = Literal["open", "doing", "blocked", "done", "cancelled"]
Layer = Literal["user", "shared", "agent", "project"]
Author = Literal["person", "agent", "dream"]

AUDIENCES: dict[Layer, Audience] = {"user": "owner", "shared": "store", "agent": "agent", "project": "store"}
AUTHORS: dict[Author, str] = {"person": "you", "agent": "an agent", "dream": "a dream"}
CORE_KINDS: tuple[NoteKind, ...] = ("rule", "profile")
CLOSED_STATES: tuple[TaskState, ...] = ("done", "cancelled")

_DEVICE = re.compile(r"(?:con|prn|aux|nul|conin\$|conout\$|(?:com|lpt)[0-9¹²³]) *(?:\..*)?", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Task:
    state: TaskState = "open"
    next_step: str | None = None
    blockers: tuple[str, ...] = ()
    holder: str | None = None


@dataclass(frozen=True, slots=True)
class Evidence:
    """What a note rests on: a turn by its id, a commit, a file by its path and hash, or another source."""

    kind: Literal["turn", "commit", "file", "source"]
    reference: str
    hash: str | None = None


@dataclass(frozen=True, slots=True)
class CloseNote:
    id: str
    text: str


@dataclass(frozen=True, slots=True)
class Note:
    """One version of something that is known, such as a decision, a lesson, a task or a rule."""

    id: str
    kind: NoteKind
    text: str
    path: str
    status: NoteStatus
    project: str | None
    agent: str | None
    author: Author
    version: int
    time: datetime
    """When this version was recorded."""
    valid_from: datetime
    valid_to: datetime | None
    supersedes: tuple[str, ...] = ()
    superseded_by: str | None = None
    would_supersede: str | None = None
    """The note that this one, which is pending, replaces if it is approved."""
    subject: str | None = None
    reasons: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    expires: datetime | None = None
    task: Task | None = None
    evidence: tuple[Evidence, ...] = ()
    standing: float = 0.0
    """The sum of its outcomes."""
    close: tuple[CloseNote, ...] = ()
    """Current notes that this one may replace. Only `remember` fills it."""
    stale: tuple[str, ...] = ()
    """What has since become of the code that it speaks of. Only `show` and the listings fill it."""
    metadata: dict[str, Any] = field(default_factory=dict, hash=False)
    """What an integration keeps beside the text, under its own name. It is versioned, and not searched."""

    def seen_at(self, moment: datetime) -> Self:
        """Return it with the status `expired`, if it is current and has expired by then."""
        has_expired = self.status == "current" and self.expires is not None and self.expires <= moment
        return replace(self, status="expired") if has_expired else self


def grounds(note: Note) -> str:
    """What follows a note's text in a search. Unlabelled, a rejected choice would pass for advice."""
    lines = [*(f"Because: {one}" for one in note.reasons), *(f"Rejected: {one}" for one in note.rejected)]
    return "".join(f"\n{line}" for line in lines)


def slug(text: str, words: int = 8) -> str:
    """Return a name that is safe as one part of a path."""
    name = "-".join(re.findall(r"[^\W_]+", text[:400].lower())[:words])[:60].strip("-") or "untitled"
    return f"{name}-" if is_reserved(name) else name


def is_reserved(name: str) -> bool:
    """Windows keeps these names for devices, whatever their ending."""
    return bool(_DEVICE.fullmatch(name))


def folder_of(layer: Layer, kind: NoteKind, project: str | None, agent: str | None) -> str:
    if kind == "theme":
        return "themes"
    if layer == "project":
        return f"projects/{slug(project or '')}"
    return f"agents/{role_folder(agent or '')}" if layer == "agent" else layer


def role_folder(role: str) -> str:
    """Users choose their own names, and two of those may have one slug."""
    return slug(f"{slug(role, 4)[:30]} {derived_id('', role)}") if is_user(role) else slug(role)
