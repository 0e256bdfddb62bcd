"""The user's stores, open in one process around one copy of the models."""

import os
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from backstory.model.errors import BackstoryError, InputError, NotFoundError, StoreError
from backstory.model.locations import PRIVATE, Location
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.recall.models import Models
from backstory.recall.searcher import Searcher
from backstory.routing.remote import Remote
from backstory.settings import FILE_NAME, ModelUse, load_settings
from backstory.store import backend
from backstory.store.database import Store


class Stores:
    """Each is opened on first use, but the private one, which holds the pauses. Threads may share it."""

    def __init__(self, folder: Path, *, models: ModelUse = "fetch", patience: float = 30) -> None:
        self.folder, self._use, self._patience = folder, models, patience
        self.settings = load_settings(folder)
        self.models = Models(self.settings, models)
        self._own = own = self.location_of(PRIVATE)
        self.private = Store(own, patience, folder=folder)
        self._open = {(own, False): (self.private, Searcher(self.private, self.models), _identity(own))}
        self._opening: dict[Location, threading.Lock] = defaultdict(threading.Lock)
        # Closing deletes the journal by its name, which may by now be another database's.
        self._replaced: list[Store] = []
        self.bookmarked_in: dict[str, str] = {}
        """By a transcript's key, the store that took its latest piece."""
        self.unreached: dict[str, str] = {}
        """By an attached store's name, why it gave no answer when it was last asked."""
        self._remotes: dict[tuple[str, str, str | None], Remote] = {}
        self.overdue: dict[str, threading.Thread] = {}

    def reload_settings(self) -> None:
        settings, old = load_settings(self.folder), self.settings
        if (settings.embedding, settings.reranker) != (old.embedding, old.reranker):
            self.models = Models(settings, self._use)
            for _, searcher, _ in list(self._open.values()):
                searcher.models = self.models
        self.settings = settings

    def folder_of(self, name: str) -> Path:
        if name not in self.settings.store_names:
            raise NotFoundError(
                f"There is no store {name!r}. Choose from: {', '.join(self.settings.store_names)}. "
                f"Stores are named in {self.folder / FILE_NAME}."
            )
        return self.settings.store_folder(self.folder, name)

    def location_of(self, name: str) -> Location:
        self.folder_of(name)
        return self.settings.store_location(self.folder, name)

    def exists(self, name: str) -> bool:
        """Whether it is there to be opened, which a store on a server never is."""
        return not self.is_remote(name) and bool(_identity(self.location_of(name)))

    def is_remote(self, name: str) -> bool:
        return bool(self.settings.store(name).url)

    def remote(self, name: str) -> Remote:
        store = self.settings.store(name)
        assert store.url
        key = name, store.url, store.served_as
        return self._remotes.setdefault(key, Remote(*key, self.settings.server_folder(self.folder, name)))

    def ledger(self, name: str, caller: Caller) -> Context:
        """A store of the bookmarks, sessions and repositories that went to a server, without their turns.

        It answers what the router asks of every store, so that no server is asked about unmapped work.
        """
        return self._context(name, self.settings.server_folder(self.folder, name), False, caller)

    def is_replaced(self) -> bool:
        """Whether the private store's file was deleted or is now another, or the settings have moved it."""
        own = self.location_of(PRIVATE)
        return own != self._own or self._open[own, False][2] != _identity(own)

    def context(self, name: str, caller: Caller) -> Context:
        if url := self.settings.store(name).url:
            raise InputError(
                f"The store {name!r} is on the server {url}, and this works only where a store lies. "
                "Run it there, or choose a store of this machine with --store."
            )
        return self._context(name, self.location_of(name), self.settings.store(name).read_only, caller)

    def _context(self, name: str, location: Location, read_only: bool, caller: Caller) -> Context:
        key = location, read_only
        with self._opening[location]:
            held = self._open.get(key)
            if held and held[0] is not self.private and held[2] != _identity(location):
                self._replaced.append(self._open.pop(key)[0])
            if key not in self._open:
                store = self._opened(name, location, read_only)
                self._open[key] = store, Searcher(store, self.models), _identity(location)
            store, searcher, _ = self._open[key]
        caller = replace(caller, policy="read-only") if read_only else caller
        return Context(store, searcher, self.settings, caller, pauses_in=self.private)

    def _opened(self, name: str, location: Location, read_only: bool) -> Store:
        folder = Path(location) if self.is_remote(name) else self.folder_of(name)
        if not read_only:
            return Store(location, self._patience, folder=folder)
        if not _identity(location):
            raise StoreError(f"There is no store in {folder}. Correct the `path` of the store {name!r}.")
        refusal = (
            f"The store {name!r} is read-only. Nothing was changed. "
            f"Choose another with --store, or take `read_only` out of {self.folder / FILE_NAME}."
        )
        return Store(location, self._patience, refusal=refusal, folder=folder)

    def warm(self) -> None:
        for name in self.settings.store_names:
            with suppress(BackstoryError):  # whoever asks that store is told
                if self.exists(name):
                    self.context(name, Caller()).searcher.warm()

    def close(self) -> None:
        for remote in list(self._remotes.values()):
            remote.close()
        for (location, _), (store, _, identity) in list(self._open.items()):
            if identity == _identity(location):
                store.close()


def _identity(location: Location) -> tuple[object, ...]:
    if isinstance(location, str):  # no file can be swapped under a store in PostgreSQL
        return (location,)
    try:
        status = (location / backend.FILE_NAME).stat()
    except OSError:
        return ()
    # What was opened in a read-only folder can never write.
    return status.st_dev, status.st_ino, os.access(location, os.W_OK)
