from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

from backstory.model.scopes import Caller
from backstory.recall.searcher import Searcher
from backstory.settings import Settings
from backstory.store.database import Store

Operation = TypeVar("Operation", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}
ON_THIS_MACHINE: set[str] = set()

# A file in a repository can stop neither the user's history nor their right to erase it.
_BEYOND_POLICY = (
    "capture",
    "record",
    "save_exchange",
    "embed",
    "refine",
    "mark_injected",
    "mute",
    "pause",
    "forget",
    "export",
    "own_folder",
)
_READ_ONLY_PROJECT = (
    "This project's memory is read-only, by its backstory.toml. Nothing was changed. "
    "`backstory init --check` shows the policy, and any fault in the file that led to it."
)


def operation(function: Operation) -> Operation:
    """Offer a function to every transport, under its own name."""
    OPERATIONS[function.__name__] = function
    return function


def machine_operation(function: Operation) -> Operation:
    """An operation that opens a file which its caller names, so that no server may offer it to a network."""
    ON_THIS_MACHINE.add(function.__name__)
    return operation(function)


def _now() -> datetime:
    return datetime.now(UTC)


class Context:
    """What an operation works on, and for whom."""

    def __init__(
        self,
        store: Store,
        searcher: Searcher,
        settings: Settings,
        caller: Caller,
        clock: Callable[[], datetime] = _now,
        pauses_in: Store | None = None,
    ) -> None:
        """`pauses_in` is the store that keeps the pauses, where several obey the same."""
        self.pauses_in = pauses_in or store
        self.store, self.searcher, self.settings = store, searcher, settings
        self.caller, self.clock = caller, clock

    def acting_for(self, caller: Caller) -> Self:
        return type(self)(self.store, self.searcher, self.settings, caller, self.clock, self.pauses_in)

    def for_operation(self, name: str) -> Self:
        """Under a read-only policy any operation's write is refused, unless it is known to be no note's."""
        if self.caller.policy != "read-only" or name.startswith(_BEYOND_POLICY):
            return self
        bound = self.acting_for(self.caller)
        bound.store = self.store.refusing(_READ_ONLY_PROJECT)
        return bound
