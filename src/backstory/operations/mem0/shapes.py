"""What Mem0's client sends and expects. A field that is not here is refused."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from backstory.model.redaction import REDACTED, redact
from backstory.model.validation import MAX_NOTE, MAX_QUERY, Line, Name, Time, storable

ENTITIES = ("user_id", "agent_id", "app_id", "run_id")
ANY = "*"
MOST_AT_ONCE = 1000
MAX_METADATA = 20_000


def _plain_id(id: str) -> str:
    # Redacted, two ids would be one.
    if id == ANY or redact(id) != id:
        raise ValueError(f"An id must not be {ANY} or look like a secret")
    return id


def _some_text(text: str) -> str:
    if not text.strip():
        raise ValueError("It needs some text")
    return text


def _kept_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    try:
        written = orjson.dumps(metadata)  # as an export will
    except TypeError:
        raise ValueError("Its numbers must fit in 64 bits") from None
    if len(written) > MAX_METADATA:
        raise ValueError(f"It is over the limit of {MAX_METADATA:,} bytes")
    kept: dict[str, Any] = _redacted(orjson.loads(written))
    return kept


def _redacted(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {redact(key): _redacted(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [_redacted(part, name) for part in value]
    if not isinstance(value, str):
        return value
    # Only its name tells that a password is one.
    named = f'"{name}": "{(clean := redact(value))}"'
    return clean if redact(named) == named else REDACTED


Id = Annotated[Name, AfterValidator(_plain_id)]
Said = Annotated[str, Field(max_length=MAX_NOTE), AfterValidator(storable)]
Metadata = Annotated[dict[str, Any], AfterValidator(_kept_metadata)]
LastDay = Annotated[date, Field(lt=date(9999, 1, 1))]
Filter = dict[str, Any]


class Sent(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)


class Whose(Sent):
    user_id: Id | None = None
    agent_id: Id | None = None
    app_id: Id | None = None
    run_id: Id | None = None

    @property
    def ids(self) -> dict[str, str]:
        return {name: id for name in ENTITIES if (id := getattr(self, name))}


class Message(Sent):
    role: Literal["user", "assistant", "system", "developer", "tool"] = "user"
    content: Said
    name: Line | None = None


class Add(Whose):
    messages: Annotated[list[Message], Field(min_length=1, max_length=MOST_AT_ONCE)]
    filters: Whose = Whose()
    metadata: Metadata = {}
    infer: bool = True
    custom_instructions: Said = ""
    timestamp: Time | None = None
    expiration_date: LastDay | None = None

    @property
    def ids(self) -> dict[str, str]:
        return self.filters.ids | super().ids

    @model_validator(mode="after")
    def _is_somebodys(self) -> Self:
        if not self.ids:
            raise ValueError(f"Name at least one of {', '.join(ENTITIES)}")
        if not self.filters.ids.items() <= self.ids.items():
            raise ValueError("An id is given twice, with two values")
        return self


class Search(Sent):
    query: Annotated[str, Field(max_length=MAX_QUERY), AfterValidator(_some_text)]
    filters: Filter
    metadata: Filter | None = None
    top_k: Annotated[int, Field(ge=1, le=MOST_AT_ONCE)] = 10
    threshold: Annotated[float, Field(ge=0, le=1)] = 0.1
    reference_date: Time | None = None
    # These say what every search does anyway.
    keyword_search: Literal[True] = True
    latest_only: Literal[True] = True
    rerank: Literal[False] = False
    show_expired: Literal[False] = False


class Listing(Sent):
    filters: Filter
    page: Annotated[int, Field(ge=1)] = 1
    page_size: Annotated[int, Field(ge=1, le=MOST_AT_ONCE)] = 100
    start_date: str | None = None
    end_date: str | None = None
    show_expired: bool = False
    latest_only: Literal[True] = True


class One(Sent):
    memory_id: Name


class Update(One):
    text: Annotated[Said, AfterValidator(_some_text)] | None = None
    metadata: Metadata | None = None
    timestamp: Time | None = None
    expiration_date: LastDay | None = None
    """Given as null, it is cleared."""


class Updates(Sent):
    memories: Annotated[list[Update], Field(max_length=MOST_AT_ONCE)]


class Deletions(Sent):
    memories: Annotated[list[One], Field(max_length=MOST_AT_ONCE)]


class DeleteAll(Whose):
    filters: Filter | None = None
    metadata: Filter | None = None


class Entity(Sent):
    type: Literal["user", "agent", "app", "run"]
    name: Id


class Labels(BaseModel):
    """What a memory's note keeps beside its text."""

    role: str
    """Who said it."""
    user_id: str | None = None
    agent_id: str | None = None
    app_id: str | None = None
    run_id: str | None = None
    name: str | None = None
    quote: str | None = None
    """The words from which a language model drew it."""
    metadata: dict[str, Any] = {}


class Memory(Labels):
    id: str
    memory: str
    created_at: datetime
    updated_at: datetime
    expiration_date: date | None
    categories: list[str] = []


class Saved(Memory):
    event: Literal["ADD", "NONE"]
    """NONE where the same memory was there already."""


class Scored(Memory):
    score: float


class Event(BaseModel):
    id: str
    memory_id: str
    event: Literal["ADD", "UPDATE", "DELETE"]
    old_memory: str | None
    new_memory: str | None
    user_id: str | None
    metadata: dict[str, Any]
    created_at: datetime
    updated_at: datetime


class Done(BaseModel):
    message: str


class Added(Done):
    results: list[Saved]
    inferred: bool
    """Whether a language model drew facts from the messages. If not, they are kept as they are."""
    status: Literal["SUCCEEDED"] = "SUCCEEDED"


class Found(BaseModel):
    results: list[Scored]
    message: str | None = None


class Page(BaseModel):
    count: int
    next: str | None
    previous: str | None
    results: list[Memory]
    message: str | None = None


class Entities(BaseModel):
    count: int
    results: list[Entity]


class Pong(BaseModel):
    status: Literal["ok"] = "ok"
    org_id: str
    project_id: str
    user_email: str
    """The key's owner."""
