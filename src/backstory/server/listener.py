"""Become a store's only resident, and say where to be found."""

import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from backstory.local.address import Address

_HANDOVER_SECONDS = 8
# A lock that is collected is released, and this one must last as long as the process.
_held: list[BaseFileLock] = []


@dataclass(frozen=True, slots=True)
class Listener:
    address: Address
    socket: socket.socket
    token: str
    proof: str

    def is_findable(self) -> bool:
        """False once a cleaner of temporary files has been at the card or the socket."""
        try:
            _, port, token, _ = self.address.read_card()
        except OSError:
            return False
        return token == self.token and bool(port or Path(self.address.socket).exists())

    def withdraw(self) -> None:
        if self.is_findable():
            Path(self.address.card).unlink(missing_ok=True)
            Path(self.address.socket).unlink(missing_ok=True)


@contextmanager
def listen(address: Address, *, loopback: bool) -> Iterator[Listener | None]:
    """Yield None if another resident serves this store."""
    address.make_folder()
    if not _take_lock(address):
        yield None
        return
    for stale in (address.card, address.socket):
        Path(stale).unlink(missing_ok=True)
    if sys.platform == "win32" or loopback:
        link = socket.create_server(("127.0.0.1", 0), backlog=128)
    else:
        link = socket.create_server(address.socket, family=socket.AF_UNIX, backlog=128)
        Path(address.socket).chmod(0o600)
    listener = Listener(address, link, secrets.token_hex(16), secrets.token_hex(16))
    card = Path(address.card)
    card.touch(mode=0o600)
    port = link.getsockname()[1] if loopback else 0
    card.write_text(f"{os.getpid()} {port} {listener.token} {listener.proof}", encoding="utf-8")
    try:
        yield listener
    finally:
        listener.withdraw()


def _take_lock(address: Address) -> bool:
    lock = FileLock(address.lock, mode=0o600, thread_local=False)
    deadline = time.monotonic() + _HANDOVER_SECONDS
    # A holder without a card is either about to write one, or on its way out.
    while time.monotonic() < deadline:
        try:
            lock.acquire(timeout=0.1, poll_interval=0.01)
        except Timeout:
            if Path(address.card).exists():
                return False
        else:
            _held.append(lock)
            return True
    return False
