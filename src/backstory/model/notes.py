"""What is known: notes, their kinds and their places."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backstory.model.scopes import Audience

NoteKind = Literal["decision", "fact", "lesson", "task", "rule", "profile", "reference", "theme"]
NoteStatus = Literal["current", "superseded", "pending", "archived"]
Layer = Literal["user", "shared", "agent", "project"]
Author = Literal["person", "agent"]

AUDIENCES: dict[Layer, Audience] = {"user": "owner", "shared": "store", "agent": "agent", "project": "store"}


@dataclass(frozen=True, slots=True)
class Note:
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


def slug(text: str, words: int = 8) -> str:
    """Return a name that is safe as one part of a path."""
    return "-".join(re.findall(r"[^\W_]+", text[:400].lower())[:words])[:60].strip("-") or "untitled"


def folder_of(layer: Layer, kind: NoteKind, project: str | None, agent: str | None) -> str:
    if kind == "theme":
        return "themes"
    if layer == "project":
        return f"projects/{slug(project or '')}"
    return f"agents/{slug(agent or '')}" if layer == "agent" else layer
