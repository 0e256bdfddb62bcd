from pathlib import Path
from typing import Any, Self, TypeVar, cast

from backstory.home import data_folder
from backstory.model.locations import PRIVATE, Location, is_database
from backstory.model.scopes import Caller
from backstory.operations import perform
from backstory.operations.context import Context
from backstory.recall.models import Models
from backstory.recall.searcher import Searcher
from backstory.settings import ModelUse, load_settings
from backstory.store.database import Store

T = TypeVar("T")


class InProcess:
    """Runs operations on a store that this process has open. Threads may share it."""

    def __init__(self, context: Context) -> None:
        self.context = context

    @classmethod
    def open(
        cls, location: Location, caller: Caller, *, models: ModelUse = "fetch", patience: float = 30
    ) -> Self:
        """Open a data folder's private store, or the one at a URL with this machine's settings."""
        folder = None if is_database(location) else Path(location)
        settings = load_settings(folder or Path(data_folder()))
        store = Store(
            settings.store_location(folder, PRIVATE) if folder else location, patience, folder=folder
        )
        return cls(Context(store, Searcher(store, Models(settings, models)), settings, caller))

    def acting_for(self, caller: Caller) -> Self:
        return type(self)(self.context.acting_for(caller))

    def call(self, operation: str, returns: type[T], /, **arguments: Any) -> T:
        return cast(T, perform(operation, self.context, arguments))

    def close(self) -> None:
        self.context.store.close()
