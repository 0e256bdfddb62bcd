from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any


@dataclass(frozen=True, slots=True)
class Progress:
    """How far capture has read one transcript."""

    key: str
    """A hash of its path, since the names of ignored folders are not ours to keep."""
    stamp: str | None
    """Its size and time when it was last read to the end."""
    reader: str
    """The client and the version of its reader."""
    bookmark: dict[str, Any]
    skipped: dict[str, int]
    time: datetime = field(default=datetime.fromtimestamp(0, UTC), compare=False)
    """When it was saved."""
