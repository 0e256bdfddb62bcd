"""Who is asking, and who may see what."""

from dataclasses import dataclass, field
from typing import Literal

from backstory.model.users import is_user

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
    private: bool = False
    """Whether what it saves is its owner's alone, where it would be the whole store's."""
    reads_shared: bool = False
    """Whether a user, who otherwise sees only their own, also reads what the whole store shares."""

    def __post_init__(self) -> None:
        if self.is_user:
            object.__setattr__(self, "is_agent", True)

    @property
    def is_user(self) -> bool:
        """Whether it acts for a user of its owner's agent."""
        return is_user(self.agent)

    @property
    def audience(self) -> Audience:
        """Who sees the sessions that it records."""
        return "agent" if self.is_user else "owner" if self.private else "store"

    @property
    def apart(self) -> tuple[str | None, ...]:
        """Part of a session's key, so that naming another's session adds no words to it."""
        return (("agent", self.agent) if self.is_agent else ()) + (("private",) if self.private else ())
