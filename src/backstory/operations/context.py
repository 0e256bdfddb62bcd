from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, Self, TypeVar

from backstory.model.scopes import Caller
from backstory.recall.searcher import Searcher
from backstory.settings import Settings
from backstory.store.database import Store

Operation = TypeVar("Operation", bound=Callable[..., Any])

OPERATIONS: dict[str, Callable[..., Any]] = {}


def operation(function: Operation) -> Operation:
    """Offer a function to every transport, under its own name."""
    OPERATIONS[function.__name__] = function
    return function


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
    ) -> None:
        self.store, self.searcher, self.settings = store, searcher, settings
        self.caller, self.clock = caller, clock

    def acting_for(self, caller: Caller) -> Self:
        return type(self)(self.store, self.searcher, self.settings, caller, self.clock)
