"""`backstory hook CLIENT`: whatever happens, print JSON or nothing and exit 0 in time.

With a resident running, this imports nothing that Python has not loaded but the socket's C module.
"""

import _thread
import os
import sys
import time

from backstory.hook.giving_way import is_left_to_setup
from backstory.local.address import Address
from backstory.local.relay import PAYLOAD_BYTES, Relay, surroundings

HOOK_SECONDS = 2.6
# A session that misses its brief goes without one, so a start with no resident may take this much longer.
COLD_START_SECONDS = 4
USAGE = "Run it as `backstory hook CLIENT [--home DIR]`, with the client's JSON on stdin."


class Run:
    """One hook's process, which ends at its deadline."""

    def __init__(self, client: str) -> None:
        self.client = client
        self.began = time.time() - time.process_time()
        self.deadline = self.began + HOOK_SECONDS
        self.waiting_for: str | None = "its client to close stdin"
        _thread.start_new_thread(self._end_at_deadline, ())

    def _end_at_deadline(self) -> None:
        began = time.monotonic() - time.process_time()  # the wall clock may be set back meanwhile
        try:
            while (left := self.deadline - self.began - (time.monotonic() - began)) > 0:
                time.sleep(left)
            if self.waiting_for:
                seconds = self.deadline - self.began
                self.fail(f"The hook gave up after {seconds:.1f} seconds, waiting for {self.waiting_for}.")
        finally:
            os._exit(0)

    def fail(self, why: str) -> None:
        from backstory.failures import log_failure

        log_failure(self.client, why)

    def ask_resident(self, relay: Relay) -> None:
        self.waiting_for = "the resident. If this goes on, run `backstory stop`"
        self.say(Address().post("/hook", relay.packed(), 2 * HOOK_SECONDS)[1])

    def say(self, reply: bytes) -> None:
        self.waiting_for = "its client to read the reply"
        while reply:
            reply = reply[os.write(1, reply) :]
        self.waiting_for = None


def run_hook(arguments: list[str]) -> None:
    # Anything at all may have been given for the name, and it goes into the log.
    named = arguments and len(arguments[0]) <= 16 and arguments[0].replace("-", "").isalpha()
    run = Run(arguments[0] if named else "unknown")
    try:
        _occupy_closed_streams()
        _answer(run, arguments)
    except BaseException as error:
        from backstory.failures import log_error

        run.waiting_for = f"the log of a {type(error).__name__}"
        log_error(run.client, error)
    finally:
        os._exit(0)  # also saves the time that Python takes to tear itself down


def _occupy_closed_streams() -> None:
    """Or the reply would be written into whichever file is opened next."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def _answer(run: Run, arguments: list[str]) -> None:
    if os.isatty(0):
        os.write(2, f"{USAGE}\n".encode())
        return
    if not arguments or arguments[1:] not in ([], ["--plugin"]) or arguments[0].startswith("-"):
        run.fail(f"The hook was given wrong arguments. {USAGE}")
        return
    pieces, size = [], 0
    # What is past the limit is still read, since a client may not expect its write to fail.
    while piece := os.read(0, 2**18):
        size += len(piece)
        if size <= PAYLOAD_BYTES:
            pieces.append(piece)
    if size > PAYLOAD_BYTES:
        run.fail(f"The hook's input is over the limit of {PAYLOAD_BYTES // 2**20} MB.")
        return
    if "--plugin" in arguments and is_left_to_setup(b"".join(pieces)):
        return
    relay = Relay(run.client, sys.argv[0], run.began, run.deadline, surroundings(), b"".join(pieces))
    try:
        run.ask_resident(relay)
        return
    except (ConnectionError, PermissionError):
        run.waiting_for = "the store, with no resident running"
    from backstory.hook.alone import answer_alone

    answer_alone(run, relay)
