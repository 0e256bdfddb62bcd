"""What a dream proposes to do to one note."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backstory.model.ids import NOTE, derived_id
from backstory.model.notes import Evidence, Layer, NoteKind


@dataclass(frozen=True, slots=True)
class Link:
    relation: Literal["about", "includes", "from"]
    """A note is `about` a theme. A theme `includes` a session or note. A note may be drawn `from` others."""
    target: str
    """A note's id or a session's key."""


@dataclass(frozen=True, slots=True)
class Change:
    """In an edit, None keeps what the note has."""

    action: Literal["add", "edit", "archive", "supersede"]
    note: str
    """The note's id. That of a new one comes from `dreamed_id`."""
    reason: str
    """One sentence, for the person who reads the diff."""
    evidence: tuple[Evidence, ...] = ()
    """The turns that it rests on. The note's text quotes no others."""
    version: int | None = None
    """The version that was read. If the note has another by now, the change is skipped."""
    kind: NoteKind | None = None
    text: str | None = None
    project: str | None = None
    layer: Layer | None = None
    path: str | None = None
    subject: str | None = None
    reasons: tuple[str, ...] | None = None
    rejected: tuple[str, ...] | None = None
    valid_from: datetime | None = None
    supersedes: str | None = None
    """For `add`: the note that this one replaces."""
    by: str | None = None
    """For `supersede`: the note that takes over."""
    links: tuple[Link, ...] | None = None
    """All the links that the note is to have, apart from its supersede chain."""
    waits: bool = False
    """An added note is pending until the person approves it. A rule or a profile always is."""


def dreamed_id(step: str, *identity: str | None) -> str:
    """The same finding has the same id in every dream, so that what was forgotten or refused stays away."""
    return derived_id(NOTE, "dream", step, *identity)
