"""Notes that a program keeps by a namespace and a key."""

from dataclasses import dataclass
from datetime import datetime

MAX_LABELS = 16


@dataclass(frozen=True, slots=True)
class Item:
    namespace: tuple[str, ...]
    key: str
    text: str
    created: datetime
    updated: datetime
    score: float | None = None
