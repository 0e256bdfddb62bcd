"""What happened: sessions and their turns, as a source hands them over."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

Form = Literal[
    "prompt",  # what a person typed
    "reply",  # what an agent said
    "plan",  # a plan that an agent wrote, or was told to carry out
    "command",  # `text` is the command line, `output` the telling part of what it printed
    "edit",  # `files` were changed, as `diff` shows
    "read",  # `files` were read
    "todo",  # `todos` is the whole list as it then stood
    "tool",  # any other call worth keeping: `text` names it, `output` holds its error or gist
    "delegation",  # what an agent asked of a subagent
    "compaction",  # the client dropped its context here; `text` is its summary, if readable
    "commit",  # a commit message, with the `files` that it changed
]

TodoStatus = Literal["pending", "in_progress", "completed", "cancelled"]

USER = "user"
ASSISTANT = "assistant"
SUBAGENT = "subagent"

# The client of commit messages, whose sessions are days and not conversations.
GIT = "git"


@dataclass(frozen=True, slots=True)
class Todo:
    text: str
    status: TodoStatus


@dataclass(frozen=True, slots=True)
class Turn:
    source_id: str
    """The same on every reading of the source, and unique in its session."""
    form: Form
    speaker: str
    text: str
    time: datetime | None = None
    """With a zone. Where the source has none, the turn takes the time of its session's last turn."""
    thread: str | None = None
    """The subagent that it belongs to; None in the main conversation."""
    copy_id: str | None = None
    """Equal in every copy that a resumed or forked session makes, and unique in its client otherwise."""
    branch: str | None = None
    model: str | None = None
    files: tuple[str, ...] = ()
    output: str = ""
    exit_code: int | None = None
    """0 for success, 1 for a failure that gave no code, None where unknown."""
    todos: tuple[Todo, ...] = ()
    diff: str = ""
    """Unified, and only for reading: nothing is searched or derived from it."""


@dataclass(frozen=True, slots=True)
class SessionSource:
    """What a source knows of a session so far. None leaves a stored value as it is."""

    client: str
    source_id: str
    folder: str | None = None
    """Where the session began. It may be gone, or belong to another machine."""
    remote: str | None = None
    title: str | None = None
    interactive: bool | None = None
    parent: str | None = None
    """The source id of the session that started this one as its subagent."""
    time: datetime | None = None
    """When it began, for sources whose turns have no time."""
    project: str | None = None
    """The project's name, where the source gives one."""
