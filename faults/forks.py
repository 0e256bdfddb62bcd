"""Run work in a fork of a process that is warm, so that a kill lands in the work and not in imports."""

import os
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing import RawValue
from pathlib import Path

from sqlalchemy import Engine, event

from faults import expect

_FILE_EVENTS = ("open", "os.rename", "os.remove", "os.mkdir", "sqlite3.connect")
_READING = ("SELECT", "WITH", "PRAGMA")
_HUNG_SECONDS = 300


@dataclass(frozen=True)
class Moment:
    """Before a numbered step, which repeats exactly, or after a time, which also lands inside SQLite."""

    step: int | None = None
    seconds: float | None = None


class Fork:
    def __init__(self, work: Callable[[], object], moment: Moment | None = None) -> None:
        """A step is a statement that writes, a commit, or an operation on a file in the home folder."""
        self.steps, self.is_done = RawValue("q"), RawValue("b")
        self._timer: threading.Timer | None = None
        sys.stdout.flush()
        self.pid = os.fork()
        if not self.pid:
            self._live(work, moment)
        if moment and moment.seconds is not None:
            self._timer = threading.Timer(moment.seconds, os.kill, [self.pid, signal.SIGKILL])
            self._timer.start()

    def _live(self, work: Callable[[], object], moment: Moment | None) -> None:
        try:
            if moment:
                signal.alarm(_HUNG_SECONDS)
                self._count_steps(moment.step)
            work()
            self.is_done.value = True
            os._exit(0)
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _count_steps(self, last: int | None) -> None:
        home = str(Path.home())

        def step(counts: object = True) -> None:
            if counts:
                self.steps.value += 1
                if last is not None and self.steps.value > last:
                    os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(lambda name, given: step(name in _FILE_EVENTS and home in str(given[0])))
        event.listen(Engine, "commit", step)
        event.listen(Engine, "before_cursor_execute", lambda *given: step(not given[2].startswith(_READING)))

    def has_ended(self) -> bool:
        return os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG) is not None

    def was_cut_short(self) -> bool:
        """Wait for its end, which must be a clean one or a kill."""
        # It keeps its id until the timer is off, so that no other process can be hit.
        os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOWAIT)
        if self._timer:
            self._timer.cancel()
            self._timer.join()
        status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        expect(status in (0, -signal.SIGKILL), f"A process ended with status {status}.")
        return bool(status) and not self.is_done.value
