"""Where a store's resident listens, and one exchange with it.

Every hook imports this, so it keeps to modules that are built in or already loaded: `socket`, `hashlib`,
`pathlib` or `http.client` would each cost more than the exchange.
"""
# ruff: noqa: PTH103, PTH118, PTH123

import _socket
import os
import stat
import sys
import time
from _blake2 import blake2b

from backstory.home import data_folder
from backstory.version import __version__

GONE = 410


class Address:
    def __init__(self) -> None:
        self.data = data_folder()
        # Not TMPDIR or XDG_RUNTIME_DIR: clients strip or change those for some of their children.
        if sys.platform == "win32":
            self.folder = os.path.join(self.data, "run")
        else:
            self.folder = f"/tmp/backstory-{os.getuid()}"
        identity = os.fsencode(f"{__version__} {os.path.normcase(os.path.realpath(self.data))}")
        # A resident that was started without this variable has other stores open.
        identity += os.fsencode(os.environ.get("BACKSTORY_DATABASE", ""))
        stem = os.path.join(self.folder, blake2b(identity, digest_size=10).hexdigest())
        self.socket = f"{stem}.sock"
        self.lock = f"{stem}.lock"
        # Written by the holder of the lock: its pid, its port or 0, and a secret for each direction.
        self.card = f"{stem}.card"

    def make_folder(self) -> None:
        os.makedirs(self.folder, mode=0o700, exist_ok=True)
        self._check_folder()

    def _check_folder(self) -> None:
        if sys.platform != "win32":
            found = os.lstat(self.folder)
            if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o077:
                raise PermissionError(f"{self.folder} must be a folder that only you can enter. Remove it.")

    def read_card(self) -> tuple[int, int, str, str]:
        try:
            self._check_folder()
            with open(self.card, "rb") as file:
                pid, port, token, proof = file.read().decode().split()
            return int(pid), int(port), token, proof
        except (FileNotFoundError, ValueError):
            raise ConnectionError("No resident is running.") from None

    def post(self, path: str, body: bytes, seconds: float) -> tuple[int, bytes]:
        """Return a status and a body. Raises TimeoutError, or ConnectionError if no resident answers.

        After a ConnectionResetError, the resident may have done what was asked.
        """
        deadline = time.monotonic() + seconds
        _, port, token, proof = self.read_card()
        head = (
            f"POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
            f"Authorization: Bearer {token}\r\nContent-Length: {len(body)}\r\n\r\n"
        )
        if sys.platform == "win32" or port:
            link = _socket.socket(_socket.AF_INET)
        else:
            link = _socket.socket(_socket.AF_UNIX)
        pieces = []
        try:
            link.settimeout(max(seconds, 0.001))
            link.connect(("127.0.0.1", port) if port else self.socket)
            link.sendall(head.encode() + body)
            while True:
                link.settimeout(max(deadline - time.monotonic(), 0.001))
                if not (piece := link.recv(2**16)):
                    break
                pieces.append(piece)
        except (FileNotFoundError, BlockingIOError):
            raise ConnectionError("The resident takes no connection.") from None
        finally:
            link.close()
        headers, _, reply = b"".join(pieces).partition(b"\r\n\r\n")
        lines = headers.decode("latin-1").lower().split("\r\n")
        # After a kill, another program may have been given the port.
        whole = f"backstory-proof: {proof}" in lines and f"content-length: {len(reply)}" in lines
        if not whole:
            raise ConnectionResetError("The resident left before it answered.")
        if (status := int(lines[0].split()[1])) == GONE:
            raise ConnectionError("The resident is leaving.")
        return status, reply
