"""The idle resident's dream, which gives way as soon as anybody asks for something."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from backstory.clients.base import Machine
from backstory.model.errors import ConflictError
from backstory.routing.router import Router
from backstory.server.open_store import OpenStore

_LOOK_SECONDS = 600


class Night:
    def __init__(self, store: OpenStore, quiet_for: Callable[[], float]) -> None:
        self._store, self._quiet_for = store, quiet_for
        self._looked_at: float | None = None

    def has_come(self) -> bool:
        settings = self._store.stores.settings.dream
        if not settings.automatic or self._is_disturbed():
            return False
        pause = min(_LOOK_SECONDS, settings.every_hours * 3600)
        return self._looked_at is None or time.monotonic() - self._looked_at > pause

    def _is_disturbed(self) -> bool:
        return self._quiet_for() < self._store.stores.settings.dream.quiet_seconds

    def dream(self, attempt: Callable[[Callable[[], None]], None]) -> None:
        """`attempt` logs a failure, so that one store's does not stop the next."""
        self._looked_at = time.monotonic()
        router = self._store.current()
        for name in router.settings.store_names:
            if not router.settings.store(name).read_only and router.stores.exists(name):
                attempt(partial(self._dream_in, router.acting_for(replace(router.caller, store=name))))
        if self._is_disturbed():
            self._looked_at = None

    def _dream_in(self, router: Router) -> None:
        from backstory.local import dreaming  # a resident that is never idle need not load it

        if not self._is_disturbed() and dreaming.is_due(router):
            with suppress(ConflictError):  # the person is dreaming
                dreaming.dream_unattended(router, Machine.current(), self._is_disturbed)
