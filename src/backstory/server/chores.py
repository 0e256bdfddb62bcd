"""What the resident does unasked: make good missed hooks, embed, and refine and dream while nobody waits."""

import ctypes
import platform
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from backstory.clients.base import Machine
from backstory.failures import log_error, log_failure
from backstory.local.commits import take_repositories
from backstory.local.ingest import embed_waiting, take_in
from backstory.local.intake import log_failures
from backstory.local.transcripts import on_machine
from backstory.model import redaction
from backstory.model.errors import BackstoryError
from backstory.model.scopes import Caller
from backstory.routing.freshening import freshen
from backstory.server.night import Night
from backstory.server.open_store import OpenStore
from backstory.store.scrubbing import finish_scrubbing
from backstory.vault import sync_known

SWEEP_SECONDS = 60
QUIET_SECONDS = 1


def _return_free_memory() -> None:
    """The GNU C library keeps what a large batch has freed: 70 MB after one ingest."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


class Chores:
    def __init__(self, store: OpenStore, quiet_for: Callable[[], float]) -> None:
        self._store, self._quiet_for = store, quiet_for
        self._night = Night(store, quiet_for)
        self._wanted = threading.Event()
        self._to_sweep: Machine | None = None
        self._swept_at: float | None = None
        self._unrefined = False
        self._ended: dict[tuple[Caller, str, str], None] = {}
        self.first_sweep = threading.Event()
        self.is_busy = False

    def start(self) -> None:
        self.wake()
        threading.Thread(target=self._work, daemon=True).start()
        threading.Thread(target=self._attempt, args=[self._warm], daemon=True).start()

    def wake(self) -> None:
        """Say that there may be new passages."""
        self._wanted.set()

    def refine_later(self) -> None:
        self._unrefined = True

    def sweep(self, machine: Machine, *, again: bool) -> None:
        """Take in every client's transcripts, if that was never done or, with `again`, not lately."""
        now = time.monotonic()
        if self._swept_at is None or (again and now - self._swept_at > SWEEP_SECONDS):
            self._swept_at, self._to_sweep = now, machine
            self.wake()

    def end_turn(self, caller: Caller, client: str, session: str) -> None:
        self._ended[caller, client, session] = None
        self.wake()

    def _work(self) -> None:
        self._attempt(self._finish_scrubbing)
        while True:
            if self._wanted.wait(0 if self._may_refine() else QUIET_SECONDS):
                self._wanted.clear()
                self.is_busy = True
                self._attempt(self._sweep)
                self._attempt(self._end_turns)
                self._attempt(lambda: embed_waiting(self._store.current()))
                self.is_busy = False
                self.refine_later()
            elif self._may_refine():
                self._unrefined = False
                self._attempt(self._refine)
            elif self._night.has_come():
                self.is_busy = True
                self._attempt(lambda: self._night.dream(self._attempt))
                self.is_busy = False
                self.refine_later()
            elif self._quiet_for() > 2 * QUIET_SECONDS:
                continue
            _return_free_memory()

    def _may_refine(self) -> bool:
        return self._unrefined and self._quiet_for() >= QUIET_SECONDS

    def _warm(self) -> None:
        self._store.current().stores.warm()
        redaction.warm_up()

    def _finish_scrubbing(self) -> None:
        stores = self._store.current().stores
        for name in filter(stores.exists, stores.settings.store_names):
            with suppress(BackstoryError):  # whoever asks that store is told
                finish_scrubbing(stores.context(name, Caller()).store)

    def _sweep(self) -> None:
        if machine := self._to_sweep:
            self._to_sweep = None
            try:
                store = self._store.current()
                log_failures("resident", take_in(store, store.settings, on_machine(machine)))
            finally:
                self.first_sweep.set()
            # No brief waits for commits.
            for why in take_repositories(store, store.settings)[1].values():
                log_failure("resident", redaction.redact(why))

    def _end_turns(self) -> None:
        while self._ended:
            (caller, client, session), _ = self._ended.popitem()
            for role in {None, caller.agent}:
                store = self._store.current().acting_for(replace(caller, agent=role))
                for why in sync_known(store.in_session(client, session))[:3]:
                    log_failure("resident", redaction.redact(why))
            store = self._store.current().acting_for(caller)
            freshen(store.in_session(client, session), store.settings, caller.folder)

    def _refine(self) -> None:
        self._unrefined = self._store.current().call("refine", int) > 0

    def _attempt(self, chore: Callable[[], None]) -> None:
        try:
            chore()
        except Exception as error:
            # Logging would bring back a data folder that was deleted.
            if not self._store.stores.is_replaced():
                log_error("resident", error)
