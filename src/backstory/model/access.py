"""What a server's key allows, and the record of what was done with it."""

from dataclasses import dataclass
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Grant:
    """What a key, or any other token, allows."""

    id: str
    """Names it in logs and in the audit log, and gives no access."""
    name: str
    owner: str
    """Whose `user/` notes it sees, and who is said to have written what it writes."""
    stores: tuple[str, ...]
    """The first is used where a request names none."""
    role: str | None = None
    """With one, its holder is an agent, and never the person."""
    any_role: bool = False
    """Whether a request may name the role that it acts as."""
    read_only: bool = False
    admin: bool = False
    """Whether it may erase and move what others wrote, and change what the whole store shares."""
    expires: datetime | None = None


@dataclass(frozen=True, slots=True)
class Change:
    """An entry of the audit log."""

    time: datetime
    key: str | None
    """The id of the key. None for a command on the server's own machine."""
    owner: str
    role: str | None
    operation: str
    ids: tuple[str, ...]
    """The notes, sessions, turns or keys that it touched."""
    more: int = 0
    """How many it touched besides."""
