"""What a server does unasked. The database hands each job to one replica."""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from backstory.model import redaction
from backstory.model.locations import PRIVATE
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.operations.searching import refine
from backstory.recall.indexing import count_unembedded, embed_batch
from backstory.server.team.faults import told
from backstory.server.team.nightly import dream_if_due
from backstory.server.team.team import Team
from backstory.server.team.telemetry import Telemetry
from backstory.store import jobs, receipts
from backstory.store.database import CHANGES, counter

ROUND_SECONDS = 5
LEASE_SECONDS = 60
_STOP_SECONDS = 2


class Chores:
    def __init__(self, team: Team, telemetry: Telemetry) -> None:
        self._team, self._telemetry = team, telemetry
        self._holder = secrets.token_hex(8)
        self._stopping = threading.Event()
        self._embedded_at: dict[str, int] = {}
        self._threads = [threading.Thread(target=work, daemon=True) for work in (self._index, self._tidy)]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """A job that is cut short is taken up when its lease runs out."""
        self._stopping.set()
        end = time.monotonic() + _STOP_SECONDS
        for thread in self._threads:
            thread.join(max(end - time.monotonic(), 0))

    def embed(self, name: str, context: Context) -> None:
        """Give what is new its coarse vectors, and while no request waits its fine ones."""
        with context.store.read() as connection:
            revision = counter(connection, CHANGES)
        is_due = revision != self._embedded_at.get(name, 0)
        if not (is_due and (self._telemetry.is_quiet() or count_unembedded(context.store))):
            return
        # One store's backlog must not hold up the others'.
        end = time.monotonic() + ROUND_SECONDS
        with self._lease(context, "embed") as is_held:
            while is_held and time.monotonic() < end and not self._stopping.is_set():
                if embed_batch(context.store):
                    continue
                if not self._telemetry.is_quiet():
                    return
                if not refine(context):
                    self._embedded_at[name] = revision
                    return

    def dream(self, name: str, context: Context) -> None:
        if dream_if_due(self._team, name, context, self._stopping.is_set):
            self._telemetry.jobs.labels("dream", "ran").inc()

    def sweep(self, name: str, context: Context) -> None:
        with context.store.write(repeatable=True) as connection:
            receipts.drop_old(connection, context.clock())

    def _index(self) -> None:
        self._attempt("warm", self._warm)
        while not self._stopping.wait(ROUND_SECONDS):
            self.in_each_store(self.embed)

    def _tidy(self) -> None:
        while not self._stopping.wait(self._team.settings.dream.quiet_seconds):
            self.in_each_store(self.sweep)
            self.in_each_store(self.dream)

    def _warm(self) -> None:
        self._team.context(PRIVATE, Caller()).searcher.warm()
        redaction.warm_up()

    def in_each_store(self, chore: Callable[[str, Context], None]) -> None:
        def in_one(name: str) -> None:
            context = self._team.context(name, Caller(is_remote=True))
            if not (context.store.refusal or self._stopping.is_set()):
                chore(name, context)

        names: list[str] = []
        self._attempt(chore.__name__, lambda: names.extend(self._team.store_names()))
        for name in names:
            self._attempt(chore.__name__, in_one, name)

    def _attempt(self, job: str, chore: Callable[..., None], *arguments: str) -> None:
        try:
            chore(*arguments)
        except Exception as error:
            told(error)  # which logs it
            self._telemetry.jobs.labels(job, "failed").inc()

    @contextmanager
    def _lease(self, context: Context, job: str) -> Iterator[bool]:
        with context.store.write(repeatable=True) as connection:
            is_held = jobs.claim(connection, job, self._holder, context.clock(), LEASE_SECONDS)
        try:
            yield is_held
        finally:
            if is_held:
                with context.store.write(repeatable=True) as connection:
                    jobs.release(connection, job, self._holder)
        self._telemetry.jobs.labels(job, "ran").inc(is_held)
