"""Hold a dream's lease while it runs, tell how far it is, and hear when it is cancelled."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from datetime import datetime

from sqlalchemy import Connection

from backstory.model.dreams import DreamProgress
from backstory.model.errors import ConflictError, StoreError
from backstory.model.scopes import Caller
from backstory.store import jobs
from backstory.store.database import Store
from backstory.store.dreamed import dreamer

LEASE_SECONDS = 60
BEAT_SECONDS = 0.3

# Dreams of this process that ended while the store took no write, as on a full disk.
_unreleased: set[str] = set()


class CancelledError(Exception):
    pass


def job_name(caller: Caller) -> str:
    return f"dream:{dreamer(caller)}"


def running(connection: Connection, caller: Caller, now: datetime) -> jobs.Job | None:
    """A dream that was killed on this machine is over at once; elsewhere, when its lease runs out."""
    job = jobs.running(connection, job_name(caller), now)
    return None if job is None or _has_died(job.holder) else job


def _has_died(holder: str) -> bool:
    if holder in _unreleased:
        return True
    _, pid, host = holder.split(" ", 2)
    # On Windows the signal 0 is no mere question.
    if host != socket.gethostname() or os.name != "posix":
        return False
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


class Watch:
    def __init__(
        self, store: Store, caller: Caller, clock: Callable[[], datetime], id: str, tokens: Callable[[], int]
    ) -> None:
        self._store, self._caller, self._clock, self._tokens = store, caller, clock, tokens
        self._lease = (job_name(caller), f"{id} {os.getpid()} {socket.gethostname()}")
        self.progress = DreamProgress(id, "starting", 0, 0, 0)
        self.cancelled = threading.Event()

    @contextmanager
    def holding(self) -> Iterator[None]:
        with self._store.write(repeatable=True) as connection:
            now = self._clock()
            if (job := jobs.running(connection, self._lease[0], now)) and _has_died(job.holder):
                jobs.release(connection, self._lease[0], job.holder)
            if not jobs.claim(connection, *self._lease, now, LEASE_SECONDS):
                raise ConflictError(
                    "A dream is running already, so no other was started. "
                    "Run `backstory dream watch` or `backstory dream cancel`."
                )
            self.renew(connection)
        over = threading.Event()
        beating = threading.Thread(target=self._beat, args=[over], daemon=True)
        beating.start()
        try:
            yield
        finally:
            over.set()
            beating.join()
            _unreleased.add(self._lease[1])
            with self._store.write(repeatable=True) as connection:
                jobs.release(connection, *self._lease)
            _unreleased.remove(self._lease[1])

    def reached(self, stage: str, done: int, total: int) -> None:
        """A point at which the dream can stop."""
        self.progress = replace(self.progress, stage=stage, done=done, total=total)
        self.stop_if_cancelled()

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError

    def renew(self, connection: Connection) -> None:
        progress = asdict(replace(self.progress, tokens=self._tokens()))
        if not jobs.renew(connection, *self._lease, self._clock(), LEASE_SECONDS, progress):
            self.cancelled.set()

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(BEAT_SECONDS):
            # The lease outlasts many missed beats.
            with suppress(StoreError), self._store.write(repeatable=True) as connection:
                self.renew(connection)
