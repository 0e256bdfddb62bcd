"""Notes as files say them: in a vault, or in another tool's memory."""

import unicodedata
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from backstory.model.notes import Layer, Note, NoteKind, Task
from backstory.model.validation import Name, NoteText, Time

NoteId = Annotated[str, Field(pattern="^n-[a-z2-7]{13}$")]
Taken = Literal["added", "edited", "moved", "restored", "proposed", "unchanged", "conflict", "forgotten"]


@dataclass(frozen=True, slots=True)
class NoteFile:
    path: Name
    text: NoteText
    whole: bool
    """Whether a key that the file lacks was taken out, rather than never written."""
    kind: NoteKind | None = None
    subject: Name | None = None
    reasons: tuple[NoteText, ...] = ()
    rejected: tuple[NoteText, ...] = ()
    expires: Time | None = None
    task: Task | None = None


@dataclass(frozen=True, slots=True)
class VaultState:
    role: str | None
    mark: str
    """Differs whenever the notes do."""
    read_only: bool
    notes: list[Note] | None
    """Of every status. None if the caller has seen this mark."""
    forgotten: list[str]
    """Of the ids that were asked about."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One note's worth of another tool's memory."""

    text: NoteText
    kind: NoteKind
    anchor: Name | None = None
    """What names the entry however its text changes, where the source has such a thing."""
    heading: NoteText = ""
    time: Time | None = None
    """Only if the source states it."""
    task: Task | None = None
    layer: Layer | None = None


@dataclass(frozen=True, slots=True)
class Imported:
    added: int
    updated: int
    unchanged: int
    waiting: int


def is_in_a_layer(path: str) -> bool:
    return path.partition("/")[0].lower() in ("user", "shared", "themes", "agents", "projects")


def tidy(text: str) -> str:
    """Return the text without the differences that saving it again can make."""
    return "\n".join(line.rstrip() for line in unicodedata.normalize("NFC", text).splitlines()).strip()
