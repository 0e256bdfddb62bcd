"""The records of an export. They are public: docs/export.md specifies them."""

from dataclasses import dataclass, field, fields, is_dataclass, replace
from datetime import UTC
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar, cast

from pydantic import AfterValidator, Field, JsonValue

from backstory.model.history import Form, Todo
from backstory.model.notes import Author, Evidence, NoteKind, Task
from backstory.model.redaction import redact, redact_diff
from backstory.model.scopes import Audience
from backstory.model.states import MAX_ID
from backstory.model.validation import MAX_TOKENS, Time, storable

FORMAT = 1
SIGNATURE = "backstory-export"

T = TypeVar("T")
Moment = Annotated[Time, AfterValidator(lambda time: time.astimezone(UTC))]
Key = Annotated[str, Field(pattern=r"^[a-z]-[a-z2-7]{13}$")]
Number = Annotated[int, Field(gt=-(2**63), lt=2**63)]


@dataclass(frozen=True, slots=True)
class TombstoneRecord:
    id: Key
    time: Moment


@dataclass(frozen=True, slots=True)
class ProjectRecord:
    name: Annotated[str, Field(min_length=1)]
    aliases: tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class SessionRecord:
    id: Key
    client: str
    source_id: str
    owner: str
    project: str | None
    agent: str | None
    audience: Audience
    parent: str | None
    title: str | None
    opening: str | None
    folder: str | None
    worktree: str | None
    branch: str | None
    model: str | None
    interactive: bool | None
    started: Moment
    ended: Moment
    turns: Number


@dataclass(frozen=True, slots=True)
class TurnRecord:
    id: Key
    session: Key
    source_id: str
    time: Moment
    form: Form
    speaker: str
    text: str
    output: str
    exit_code: Number | None
    thread: str | None
    branch: str | None
    model: str | None
    files: tuple[str, ...]
    todos: tuple[Todo, ...]
    diff: str = ""


@dataclass(frozen=True, slots=True)
class Version:
    time: Moment
    kind: NoteKind
    path: str
    status: Literal["current", "superseded", "pending", "archived"]
    text: str
    author: Author
    valid_from: Moment
    valid_to: Moment | None
    subject: str | None
    expires: Moment | None
    reasons: tuple[str, ...]
    rejected: tuple[str, ...]
    task: Task | None
    would_supersede: Key | None
    quotable: bool
    metadata: dict[str, JsonValue] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Link:
    relation: str
    target: str
    recorded: Moment
    retracted: Moment | None


@dataclass(frozen=True, slots=True)
class NoteRecord:
    id: Key
    owner: str
    project: str | None
    agent: str | None
    audience: Audience
    versions: Annotated[tuple[Version, ...], Field(min_length=1)]
    """The oldest first. The last is the note as it stands."""
    links: tuple[Link, ...]
    evidence: tuple[Evidence, ...]


@dataclass(frozen=True, slots=True)
class EventRecord:
    time: Moment
    kind: str
    owner: str
    session: str | None
    amount: Annotated[float, Field(ge=-MAX_TOKENS, le=MAX_TOKENS)] | None
    subjects: tuple[str, ...]
    details: dict[str, JsonValue]


@dataclass(frozen=True, slots=True)
class StateRecord:
    session: Key
    name: Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=MAX_ID + 20)]
    time: Moment
    value: Annotated[str, Field(pattern=r"^([A-Za-z0-9+/]{4})*([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$")]
    """In base 64, and not redacted."""


Record = TombstoneRecord | ProjectRecord | SessionRecord | TurnRecord | NoteRecord | EventRecord | StateRecord
TYPES: dict[str, type[Record]] = {
    "tombstone": TombstoneRecord,
    "project": ProjectRecord,
    "session": SessionRecord,
    "turn": TurnRecord,
    "note": NoteRecord,
    "event": EventRecord,
    "state": StateRecord,
}

# Records are matched by these, on every machine, so they must stay as they are.
_IDENTIFYING = {"id", "session", "source_id", "parent", "thread", "target", "subjects", "owner"}
_SHORT = 200
_redact_short = lru_cache(maxsize=4096)(redact)


def redacted(value: T) -> T:
    """Redact every text in a record."""
    clean: Any = value
    if isinstance(value, str):
        clean = _redact_short(value) if len(value) < _SHORT else redact(value)
    elif isinstance(value, tuple | list):
        clean = type(value)(map(redacted, value))
    elif isinstance(value, dict):
        clean = {storable(name): redacted(part) for name, part in value.items()}
    elif is_dataclass(value) and not isinstance(value, type | StateRecord):
        parts = {one.name: getattr(value, one.name) for one in fields(value)}
        clean = replace(value, **{name: _redacted_field(name, part) for name, part in parts.items()})
    return cast(T, clean)


def _redacted_field(name: str, value: Any) -> Any:
    if name == "diff":
        return value and redact_diff(value)
    return storable(value) if name in _IDENTIFYING else redacted(value)


def fields_of(kind: type[Any], source: Any, **others: Any) -> dict[str, Any]:
    """Fill a dataclass's fields from what has the same names: a row, a note or another record."""
    return {name: getattr(source, name) for name in kind.__match_args__ if name not in others} | others
