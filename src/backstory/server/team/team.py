"""The stores that a replica holds open, and how a token becomes a grant."""

import threading
from collections import defaultdict
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from backstory.model.access import Grant
from backstory.model.errors import AccessError
from backstory.model.locations import PRIVATE
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.recall.models import Models
from backstory.recall.searcher import Searcher
from backstory.server.team.witness import WitnessedStore
from backstory.settings import ModelUse, Settings
from backstory.store import keys
from backstory.store.database import Store

UNKNOWN_KEY = "The server does not know this key. `backstory keys create NAME` there makes one."

Verifier = Callable[[str], Grant | None]
"""Returns None for a token that is not of its kind, and raises `AccessError` for one that is no good."""


class Team:
    """Threads may share it."""

    def __init__(
        self,
        settings: Settings,
        open_store: Callable[[str], Store],
        models: Models,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._clock = clock
        self.settings, self.models, self._open_store = settings, models, open_store
        self.verifiers: list[Verifier] = [self.grant_of_key]
        self._open: dict[str, Context] = {}
        self._opening: dict[str, threading.Lock] = defaultdict(threading.Lock)
        self.home = self.context(PRIVATE, Caller()).store
        """The default store, which also keeps the keys."""

    @classmethod
    def open(cls, folder: Path, settings: Settings, models: ModelUse = "fetch") -> Self:
        return cls(settings, lambda name: open_store(folder, settings, name), Models(settings, models))

    def identify(self, token: str) -> Grant:
        """Nothing is cached, so that a revocation holds at once on every replica."""
        for verify in self.verifiers:
            if grant := verify(token):
                return grant
        raise AccessError(UNKNOWN_KEY)

    def context(self, name: str, caller: Caller) -> Context:
        with self._opening[name]:
            if name not in self._open:
                store = WitnessedStore(self._open_store(name))
                self._open[name] = Context(
                    store, Searcher(store, self.models), self.settings, Caller(), self._clock
                )
        return self._open[name].acting_for(caller)

    def store_names(self) -> list[str]:
        return served_stores(self.home, self.settings)

    def close(self) -> None:
        for context in list(self._open.values()):
            context.store.close()

    def grant_of_key(self, token: str) -> Grant | None:
        if not token.startswith(keys.PREFIX):
            return None
        with self.home.read() as connection:
            key = keys.find_key(connection, token)
        if key and (state := key.state(datetime.now(UTC))) != "active":
            raise AccessError(f"This key is {state}. Ask for a new one.")
        return key.grant if key else None


def served_stores(home: Store, settings: Settings) -> list[str]:
    """A store exists once a key or the provider's settings name it."""
    with home.read() as connection:
        named = [key.grant.stores for key in keys.list_keys(connection)]
    if provider := settings.server.provider:
        named += [members.stores for members in provider.members]
    return sorted({PRIVATE}.union(*named))


def open_store(folder: Path, settings: Settings, name: str) -> Store:
    refusal = (
        f"The store {name!r} is read-only. Nothing was changed." if settings.store(name).read_only else None
    )
    return Store(
        settings.store_location(folder, name), refusal=refusal, folder=settings.store_folder(folder, name)
    )
