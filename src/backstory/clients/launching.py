"""What a client's package provides so that Backstory can start it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from backstory.clients.base import Machine

ROLE_VARIABLE = "BACKSTORY_AGENT"
# Under this, hooks still capture, and inject nothing.
QUIET_VARIABLE = "BACKSTORY_QUIET"


@dataclass(frozen=True)
class Mode:
    flags: tuple[str, ...]
    skips_permissions: bool = False


@dataclass(frozen=True)
class Start:
    """What one start asks of a client. A text that is empty was not chosen."""

    machine: Machine
    folder: Path
    scratch: Path
    """A folder to come, which only the user can enter, and which lasts as long as the client runs."""
    session: str
    model: str
    effort: str
    role: str
    text: str
    """What the model is to know. It stays off the command line, which every user of a machine can read."""
    prompt: str
    flags: tuple[str, ...]
    """Those of the mode, then the person's own."""

    @property
    def text_file(self) -> Path:
        return self.scratch / "context.md"

    @property
    def files(self) -> dict[Path, str]:
        return {self.text_file: self.text} if self.text else {}


@dataclass(frozen=True)
class Invocation:
    arguments: list[str]
    variables: Mapping[str, str | None] = field(default_factory=dict)
    """None takes a variable away."""
    files: Mapping[Path, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Launching:
    program: str
    invocation: Callable[[Start], Invocation]
    has_session: Callable[[Machine, str], bool]
    """Whether the client still has its own copy of a session."""
    modes: Mapping[str, Mode]
    efforts: tuple[str, ...] = ()
    resumes_anywhere: bool = False
    """Or only in the folder where the session began."""


def joined(values: Mapping[str, object]) -> list[str]:
    """Write each option that has a value as one word, in which no value can pass for another option."""
    return [f"{option}={value}" for option, value in values.items() if value]


def operands(*words: str) -> list[str]:
    return ["--", *filter(None, words)] if any(words) else []


def never_a_command(prompt: str) -> str:
    """Some parsers take a lone word such as `update` for a command, even after `--`."""
    return f"{prompt} " if prompt and " " not in prompt else prompt
