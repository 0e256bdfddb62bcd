"""Types that check outside data where it enters, and the limits that they hold."""

import re
from datetime import UTC, datetime
from typing import Annotated, TypeVar, cast

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

T = TypeVar("T")

MAX_QUERY = 20_000
MAX_NOTE = 100_000
MAX_TURN = 2_000_000
MAX_NAME = 4096
MAX_ITEMS = 100
# Of one event. They are summed in SQL, as 32-bit numbers.
MAX_TOKENS = 2**31 - 1

_NO_TIME = "Input should be a valid date or time, written like 2026-03-15 or 2026-03-15T09:30:00Z"


def storable(text: T) -> T:
    """Replace what no database takes: NUL, and the halves of surrogate pairs that JSON can carry."""
    if isinstance(text, str):
        return cast(T, text.encode(errors="replace").decode().replace("\0", " "))
    return text


def zoned(time: datetime) -> datetime:
    time = time if time.tzinfo else time.replace(tzinfo=UTC)
    # It could be stored, and would then fail everybody who reads it.
    if not datetime.min.replace(tzinfo=UTC) <= time <= datetime.max.replace(tzinfo=UTC):
        raise ValueError("A time must lie in the years 1 to 9999, in UTC")
    return time


Text = Annotated[str, BeforeValidator(storable)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME), BeforeValidator(storable)]
NoteText = Annotated[str, Field(max_length=MAX_NOTE), BeforeValidator(storable)]
Line = Annotated[str, Field(max_length=MAX_NAME), BeforeValidator(storable)]
Lines = Annotated[tuple[Line, ...], Field(max_length=MAX_ITEMS)]
Time = Annotated[datetime, AfterValidator(zoned)]
# Databases count in 64 bits, and any greater limit means "all" just as well.
Count = Annotated[int, Field(ge=0), AfterValidator(lambda count: min(count, 2**31))]
PageSize = Annotated[int, Field(ge=1, le=500)]


def _grouped(message: str) -> str:
    return re.sub(r"(?<=at most )\d+", lambda limit: f"{int(limit[0]):,}", message)


def complaint(error: ValidationError) -> str:
    """Name the wrong fields without repeating their values, which may be secret."""
    errors = error.errors()
    # Where one of several types would do, the others' complaints only hide a limit.
    errors = [fault for fault in errors if fault["type"].endswith("too_long")] or errors
    faults = [
        ".".join(str(key) for key in fault["loc"] if not str(key).startswith("function-"))
        + f": {_NO_TIME if fault['type'].startswith('datetime') else _grouped(fault['msg'])}"
        for fault in errors[:3]
    ]
    return "; ".join(fault.removeprefix(": Value error, ") for fault in faults)
