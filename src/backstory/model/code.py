"""What a survey of a checkout reports, and what the map of a codebase gives back."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from backstory.model.validation import Line, Name, Time

MOST_FILES = 20_000
MOST_SYMBOLS = 400
MOST_COMMITS = 500

ON_BRANCH = "on_branch"
"""The relation of a link from a note to the name of the branch that it was made on."""


@dataclass(frozen=True, slots=True)
class Symbol:
    name: Name
    """With what holds it, as in `Cart.total`."""
    line: int
    lines: int
    hash: Name
    summary: Line = ""


@dataclass(frozen=True, slots=True)
class Version:
    time: Time
    hash: Name | None
    """Git's hash of the content. None from when the file is gone."""
    committed: bool = True
    """If so, the content may have been written long before `time`."""
    symbols: Annotated[dict[Name, Name], Field(max_length=MOST_SYMBOLS)] | None = None
    """The hash of each, by its name. None if this version was not read."""


@dataclass(frozen=True, slots=True)
class SurveyedFile:
    path: Name
    signature: Line
    """Changes when the file does. Empty for one that is gone."""
    versions: Annotated[tuple[Version, ...], Field(min_length=1, max_length=MOST_COMMITS + 2)]
    """Those since the last survey, the present one last."""
    purpose: Line = ""
    symbols: Annotated[tuple[Symbol, ...], Field(max_length=MOST_SYMBOLS)] = ()
    moved_to: Name | None = None


@dataclass(frozen=True, slots=True)
class Branch:
    state: Literal["merged", "contained", "unmerged", "unknown"]
    """`merged` into a trunk, or only `contained` in what is checked out."""
    tip: Name
    against: Line
    """Stands for the commits that it was compared with."""
    since: Time | None = None
    """What was done on it until then did get merged."""


@dataclass(frozen=True, slots=True)
class Round:
    """The end of a survey's round."""

    branch: Name | None
    branches: dict[Name, Branch]
    head: Name | None
    """The commit up to which every file is surveyed."""
    stamp: Line
    """Empty if time ran out."""
    commits: Annotated[dict[Name, tuple[Name, ...]], Field(max_length=MOST_COMMITS)]
    """The files of each new commit, the newest first."""
    dropped: tuple[Name, ...] = ()
    """Files that are still there, but no longer to be mapped."""


@dataclass(frozen=True, slots=True)
class Surveyed:
    """A checkout that has a map."""

    folder: str
    project: str
    present: bool
    stamp: str
    sessions: int
    """Of its project. A new one may have been on a branch that is yet to be judged."""


@dataclass(frozen=True, slots=True)
class Baseline:
    """What the store has of a checkout, so that a survey reads only the rest."""

    sessions: int = 0
    head: str | None = None
    time: datetime | None = None
    files: dict[str, tuple[str, str | None]] = field(default_factory=dict)
    """The signature and the hash of each, by its path."""
    branches: dict[str, Branch] = field(default_factory=dict)
    worked_on: tuple[str, ...] = ()
    """The branches that turns and notes come from, the latest first."""


@dataclass(frozen=True, slots=True)
class Part:
    path: str
    """A folder's ends in a slash."""
    purpose: str
    files: int = 1
    symbols: tuple[str, ...] = ()
    """As `name:line`."""
    changes_with: tuple[str, ...] = ()
    changed: datetime | None = None


@dataclass(frozen=True, slots=True)
class CodeMap:
    project: str
    branch: str | None
    parts: tuple[Part, ...]
    text: str
    """The parts, as an agent is given them."""
    tokens: int
    left_out: int
    """Parts that the budget had no room for."""
    complete: bool
    """False while the survey has files yet to read."""
