"""A person at a terminal: runs a command in a pty, waits for words on the screen, and types.

python keyboard.py '[["words to wait for", "keys"], ...]' COMMAND...
"""

import json
import os
import pty
import re
import select
import signal
import sys
import termios
import time

PATIENCE = 100
_ESCAPES = re.compile(rb"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\))|\s")
# Where the cursor is, and what kind of terminal this is.
_ANSWERS = {b"\x1b[6n": b"\x1b[1;1R", b"\x1b[c": b"\x1b[?62c"}


def read(terminal, seconds):
    if not select.select([terminal], [], [], seconds)[0]:
        return b""
    data = os.read(terminal, 2**16)
    for question, answer in _ANSWERS.items():
        if question in data:
            os.write(terminal, answer)
    return data


def act(terminal, steps):
    deadline = time.monotonic() + PATIENCE
    for words, keys in steps:
        screen = b""
        try:
            # Programs move the cursor in place of writing a space.
            while words.replace(" ", "").encode() not in _ESCAPES.sub(b"", screen):
                if time.monotonic() > deadline:
                    raise TimeoutError
                screen += read(terminal, 0.2)
        except OSError:
            sys.exit(f"{words!r} never came: {_ESCAPES.sub(b' ', screen[-9000:]).decode(errors='replace')}")
        os.write(terminal, keys.encode())


if __name__ == "__main__":
    pid, terminal = pty.fork()
    if not pid:
        termios.tcsetwinsize(0, (24, 80))
        os.execv(sys.argv[2], sys.argv[2:])
    try:
        act(terminal, json.loads(sys.argv[1]))
    finally:
        os.killpg(pid, signal.SIGHUP)
        os.close(terminal)
        os.waitpid(pid, 0)
