"""Run a command as if we were not there: its output, its signals and its status pass through."""

import logging
import os
import select
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import IO, BinaryIO

from backstory.local.jobs.printed import Printed

_PASSED_ON = ("SIGTERM", "SIGHUP", "SIGINT", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# A terminal sends its keys' signals to the command too, and a second one often means "give up now".
_FROM_THE_TERMINAL = ("SIGINT", "SIGQUIT")
# What the command left running may hold its pipes for ever.
_LINGER_SECONDS = 1.0
_LARGEST_PIPE = 2**20


@dataclass(frozen=True, slots=True)
class Ending:
    status: int
    """As a shell would give it."""
    signal: str | None = None
    unstarted: str | None = None
    """Why it could not be started."""
    out: Printed = field(default_factory=Printed)
    errors: Printed = field(default_factory=Printed)


def run_through(command: Sequence[str], env: Mapping[str, str], stdin: IO[bytes] | None = None) -> Ending:
    started: list[subprocess.Popen[bytes]] = []
    early: list[int] = []

    def pass_on(number: int, _frame: object) -> None:
        if not started:
            early.append(number)
        elif not (signal.Signals(number).name in _FROM_THE_TERMINAL and _has_the_terminal()):
            started[0].send_signal(number)

    with ExitStack() as afterwards:
        for name in _PASSED_ON:
            # One that is ignored, as under nohup, stays so for the command.
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
                afterwards.callback(signal.signal, number, signal.signal(number, pass_on))
        try:
            child = subprocess.Popen(
                command, stdin=stdin, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=env
            )
        except OSError as error:
            return Ending(127 if isinstance(error, FileNotFoundError) else 126, unstarted=error.strerror)
        started.append(child)
        for number in early:
            child.send_signal(number)
        out, errors, is_over = Printed(), Printed(), threading.Event()
        pumps = [
            threading.Thread(target=_pump, args=[pipe, stream and stream.buffer, kept, is_over], daemon=True)
            for pipe, stream, kept in ((child.stdout, sys.stdout, out), (child.stderr, sys.stderr, errors))
        ]
        for pump in pumps:
            pump.start()
        status = child.wait()
    for pump in pumps:
        pump.join(_LINGER_SECONDS / len(pumps))
    is_over.set()
    for pump in pumps:
        pump.join()
    if status < 0:
        return Ending(128 - status, _signal_name(-status), out=out, errors=errors)
    return Ending(status, out=out, errors=errors)


def _pump(pipe: IO[bytes], stream: BinaryIO | None, kept: Printed, is_over: threading.Event) -> None:
    """If our reader leaves, the pipe closes, and the command finds out as it would without us."""
    left = _LARGEST_PIPE
    with pipe, suppress(OSError):
        while left > 0:
            was_over = is_over.is_set()
            if sys.platform != "win32" and not select.select([pipe], [], [], 0 if was_over else 0.2)[0]:
                if was_over:
                    return
                continue
            if not (piece := os.read(pipe.fileno(), 2**16)):
                return
            left -= len(piece) * was_over
            kept.add(piece)
            # Past Python's buffer, which would fail again at exit and so change the status.
            while stream and piece:
                piece = piece[_write(stream.fileno(), piece) :]


def _write(descriptor: int, piece: bytes) -> int:
    try:
        return os.write(descriptor, piece)
    except BlockingIOError:  # Node leaves the pipes that it shares non-blocking
        select.select([], [descriptor], [])
        return 0
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            logging.getLogger("backstory").warning("The output cannot be passed on: %s.", error.strerror)
        raise


def _has_the_terminal() -> bool:
    if sys.platform == "win32":
        return True
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _signal_name(number: int) -> str:
    return next((one.name for one in signal.Signals if one == number), f"signal {number}")
