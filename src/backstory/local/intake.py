"""The writes that hooks ask for, done in threads so that a hook waits only as long as it chooses."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING

from backstory.failures import log_error, log_failure
from backstory.local.ingest import IngestReport, take_in
from backstory.local.transcripts import Transcript
from backstory.model.redaction import redact
from backstory.model.results import Brief
from backstory.model.scopes import Caller

if TYPE_CHECKING:
    from backstory.routing.router import Router

FOLLOWED = 32


class Intake:
    def __init__(self, store: "Callable[[], Router]", on_captured: Callable[[], None] = lambda: None) -> None:
        """`store` returns the store with the settings as they now are."""
        self._store, self._on_captured = store, on_captured
        self._capturing, self._marking = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        # The transcripts that hooks named last, each with its stamp then and its latest capture.
        self._followed: dict[Transcript, tuple[Caller, str | None, Future[bool]]] = {}
        self._marks: dict[Future[None], tuple[str, str]] = {}

    def hand_over(self, transcript: Transcript, caller: Caller) -> Future[bool]:
        """Capture what is new in a transcript. The result says whether that worked."""
        stamp = transcript.stamp()
        with self._lock:
            _, before, capture = self._followed.pop(transcript, (caller, None, None))
            if capture is None or _is_outdated(capture, changed=stamp != before):
                capture = self._capturing.submit(self._capture, transcript, caller)
            self._followed[transcript] = (caller, stamp, capture)
            if len(self._followed) > FOLLOWED:
                del self._followed[next(iter(self._followed))]
        return capture

    def catch_up(self) -> list[Future[bool]]:
        """Hand over the recent transcripts again: a client may crash, or write on after its last hook."""
        with self._lock:
            recent = [(transcript, caller) for transcript, (caller, _, _) in self._followed.items()]
        return [self.hand_over(transcript, caller) for transcript, caller in recent]

    def _capture(self, transcript: Transcript, caller: Caller) -> bool:
        if transcript.stamp() is None:
            return True  # a new session has no file until its first reply
        try:
            store = self._store().acting_for(caller)
            report = take_in(store, store.settings, [transcript])
        except Exception as error:
            log_error(transcript.client, error)
            return False
        log_failures(transcript.client, report)
        if report.turns:
            self._on_captured()
        return True

    def mark(self, caller: Caller, client: str, session: str, moment: str, brief: Brief) -> None:
        def write() -> None:
            try:
                store = self._store().acting_for(caller)
                store.call(
                    "mark_injected", type(None), client=client, session=session, moment=moment, brief=brief
                )
            except Exception as error:
                log_error(client, error)

        with self._lock:
            self._marks = {mark: of for mark, of in self._marks.items() if not mark.done()}
            self._marks[self._marking.submit(write)] = (client, session)

    def await_marks(self, seconds: float, of: tuple[str, str] | None = None) -> bool:
        """Return whether the store now knows what a client's session, or each, was shown."""
        with self._lock:
            marks = [mark for mark, whose in self._marks.items() if of in (None, whose)]
        return not wait(marks, seconds).not_done

    def is_busy(self) -> bool:
        with self._lock:
            captures = [capture for _, _, capture in self._followed.values()]
            return not (all(map(Future.done, captures)) and all(map(Future.done, self._marks)))


def _is_outdated(capture: Future[bool], *, changed: bool) -> bool:
    if capture.done():
        return changed or not capture.result()
    return changed and capture.running()


def log_failures(client: str, report: IngestReport) -> None:
    for why in list(report.failures.values())[:5]:
        log_failure(client, redact(why))
