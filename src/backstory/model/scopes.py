"""Who is asking, and who may see what."""

from dataclasses import dataclass, field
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
    folder: str | None = field(default=None, compare=False)
    """Where it works, which decides its store and its project's spec."""
    store: str | None = field(default=None, compare=False)
    """A store that the person named, in place of the folder's."""
    is_agent: bool = False
    """Whether its account of what a user said is hearsay, and so never the person's own word."""
    is_remote: bool = field(default=False, compare=False)
    """Whether a server acts for it, so that the folders that it names are not this machine's."""
