"""Who is signed in, and what they reach. `backstory ui` and `backstory serve` each supply a `Door`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from backstory.model.access import Grant
from backstory.model.results import Forgotten
from backstory.transport import Transport
from backstory.web.keyring import Keyring


@dataclass(frozen=True, slots=True)
class Visitor:
    transport: Transport
    """To the chosen store."""
    store: str
    stores: tuple[str, ...]
    transport_to: Callable[[str], Transport]
    """To any of `stores`."""
    export: Callable[[Path], object]
    """Write what they may take of the chosen store to this file."""
    keys: Keyring | None = None
    """None for one who may not manage keys."""
    grant: Grant | None = None
    """None for the person whose machine this is."""
    machine_grant: Callable[[], Grant] | None = None
    """For that person, in a store on a server: asks it what this machine's key allows."""
    read_only: bool = False
    clear_copies: Callable[[Forgotten], Forgotten] | None = None
    """Clears this machine's vaults of what was just forgotten. A server has none."""

    @property
    def is_in_a_team(self) -> bool:
        return bool(self.grant or self.machine_grant)


class Door(Protocol):
    cookie: str
    """The name of the cookie that holds a pass."""
    takes_keys: bool
    """Whether one signs in by typing a key, and not by a link."""

    def admit(self, secret: str) -> str:
        """Trade a key or a link's secret for a pass, or raise `AccessError`."""

    def visitor(self, held: str, store: str | None) -> Visitor:
        """Say who holds this pass, or raise `AccessError`. For a store not theirs, give their first."""
