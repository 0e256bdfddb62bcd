"""What a coding client's module provides."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from backstory.model.history import SessionSource, Turn

Json = dict[str, Any]


@dataclass(frozen=True)
class Machine:
    """Where a person's clients keep their files."""

    home: Path
    env: Mapping[str, str] = field(default_factory=dict)
    platform: str = sys.platform

    @classmethod
    def current(cls) -> Self:
        return cls(Path.home(), dict(os.environ))

    def folder(self, variable: str, default: str) -> Path:
        """Return the folder that `variable` names, or else `default` under the home folder."""
        return Path(self.env.get(variable) or self.home / default)

    @property
    def app_data(self) -> Path:
        """Where desktop programs keep their settings."""
        if self.platform == "win32":
            return self.folder("APPDATA", "AppData/Roaming")
        if self.platform == "darwin":
            return self.home / "Library/Application Support"
        return self.folder("XDG_CONFIG_HOME", ".config")


@dataclass(frozen=True)
class Batch:
    """A bounded piece of one session, stored in one transaction with its bookmark."""

    session: SessionSource | None
    """None while the source has shown no message."""
    turns: list[Turn]
    bookmark: Json
    """Where to read on from. It is stored unredacted, so it holds positions and ids, never what was said."""
    skipped: Counter[str] = field(default_factory=Counter)
    """Reasons, such as "broken line", with how many records each cost since the last batch."""
    position: int = 0
    """Bytes of the file read so far, for progress."""


@dataclass(frozen=True)
class Reader:
    version: int
    """Raise it when the reader learns something, and every source is read again."""
    find: Callable[[Machine], Iterable[Path]]
    """Every transcript of this client on the machine, originals ahead of their copies."""
    recognises: Callable[[Path], bool]
    """Whether a file, wherever it lies, is in this client's format."""
    read: Callable[[Path, Json], Iterator[Batch]]
    """Read on from a bookmark, which is empty at first. Turns may repeat; the store drops repeats."""


Moment = Literal["start", "prompt", "command", "subagent", "stop"]
Cause = Literal["startup", "resume", "clear", "compact"]


@dataclass(frozen=True)
class HookCall:
    """A client's hook payload, in our terms."""

    moment: Moment
    event: str
    """The client's own name for it."""
    session: str
    folder: str | None = None
    transcript: Path | None = None
    cause: Cause = "startup"
    prompt: str = ""
    command: str = ""
    output: str = ""
    failed: bool | None = None
    """Of a command. None where only the transcript says, under the source id `call_id`."""
    call_id: str | None = None


@dataclass(frozen=True)
class Hooks:
    parse: Callable[[Json], HookCall | None]
    """None for an event that we have no use for, or a payload that another client sent."""
    reply: Callable[[HookCall, str], Json | None]
    """What to print so that the text reaches the model; None where this event cannot inject."""
    cap: int
    """The most UTF-8 bytes of one injection that reach the model whole."""
    context_files: Callable[[Machine, Path], list[Path]]
    """The instruction files that the client loads by itself in a folder."""
    briefs_at_first_prompt: bool = False
    """The start event is unsafe or missing after a compaction, so prompts carry the brief."""
