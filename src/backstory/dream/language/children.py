"""Run a program that must not outlive its deadline, or us."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from backstory.dream.language.provider import POLL_SECONDS, Stopped, cancelled

_GUARD = str(Path(__file__).with_name("guard.py"))
_MOST_OUTPUT = 4 * 2**20


def run_child(
    command: Sequence[str], text: str, env: Mapping[str, str], seconds: float, stopped: Stopped
) -> tuple[str, str]:
    """Give it `text` in an empty folder, and return its stdout and stderr. Raises TimeoutError."""
    deadline = time.monotonic() + seconds
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    with (
        tempfile.TemporaryDirectory(prefix="backstory-", ignore_cleanup_errors=True) as folder,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as errors,
    ):
        # Leaving this block closes the guard's stdin, and waits for it.
        with subprocess.Popen(
            [sys.executable, "-I", "-S", _GUARD],
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=errors,
            cwd=folder,
            env=env,
            start_new_session=True,
            creationflags=flags,
        ) as guard:
            assert guard.stdin
            guard.stdin.write(json.dumps([command, text]).encode() + b"\n")
            guard.stdin.flush()
            while guard.poll() is None:
                if stopped():
                    raise cancelled()
                if time.monotonic() > deadline:
                    raise TimeoutError
                with suppress(subprocess.TimeoutExpired):
                    guard.wait(POLL_SECONDS)
        out.seek(0)
        errors.seek(0)
        return out.read(_MOST_OUTPUT).decode(errors="replace"), errors.read(2**16).decode(errors="replace")
