"""Run the real program, in a pipe or on a terminal."""

import os
import subprocess
import sys
from contextlib import suppress

import pytest

PROGRAM = [sys.executable, "-P", "-m", "backstory"]


def in_a_pipe(*words, stdin="", **env):
    return subprocess.run(
        [*PROGRAM, *words],
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        env=os.environ | env,
        timeout=120,
    )


def on_a_terminal(*words, typed="", columns=80, **env):
    """Return the exit status, and all that reached the screen."""
    ours, theirs = pytest.importorskip("pty").openpty()
    env = os.environ | {"TERM": "xterm-256color", "COLUMNS": str(columns)} | env
    with subprocess.Popen([*PROGRAM, *words], stdin=theirs, stdout=theirs, stderr=theirs, env=env) as process:
        os.close(theirs)
        os.write(ours, typed.encode())
        screen = b""
        with suppress(OSError):  # how Linux reports the end of a terminal
            while piece := os.read(ours, 2**16):
                screen += piece
    os.close(ours)
    return process.returncode, screen.decode().replace("\r\n", "\n")
