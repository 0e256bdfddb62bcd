"""Who is asking, and who may see what."""

from dataclasses import dataclass
from typing import Literal

Audience = Literal["store", "owner", "agent"]
Policy = Literal["open", "review", "read-only"]

LOCAL_OWNER = "me"


@dataclass(frozen=True, slots=True)
class Caller:
    owner: str = LOCAL_OWNER
    agent: str | None = None
    """A role such as "reviewer", never a client."""
    policy: Policy = "open"
    """What the project at hand lets this caller write. Under "review", an agent's notes wait."""
