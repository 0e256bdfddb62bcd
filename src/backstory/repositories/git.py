"""Run git to read a repository: with no shell, no network, and no program that the repository names."""

import os
import re
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

SECONDS = 10
MOST_BYTES = 64 * 2**20

# The person's settings must neither change what a log or a diff prints, nor have it run anything.
PLAIN_DIFF = ("--no-color", "--no-ext-diff", "--no-textconv", "--no-relative", "--ignore-submodules")
PLAIN_LOG = ("log", *PLAIN_DIFF, "--root", "--no-notes", "--no-show-signature", "--ignore-missing")
_GIT = ("git", "--no-replace-objects", "-c", "core.fsmonitor=false", "-c", "protocol.allow=never")


@contextmanager
def running(
    top: Path, arguments: Sequence[str], seconds: float, stdin: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """Git is killed after `seconds`, or when the block ends."""
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW
    # Inside a git hook, GIT_DIR and its like would point git at another repository.
    kept = ("GIT_CONFIG_", "GIT_EXEC_PATH")
    environment = {k: v for k, v in os.environ.items() if not k.startswith("GIT_") or k.startswith(kept)}
    with subprocess.Popen(
        [*_GIT, "--literal-pathspecs", "-C", str(top), *arguments],
        stdin=stdin or subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=environment | {"GIT_CEILING_DIRECTORIES": str(top.parent), "GIT_NO_LAZY_FETCH": "1"},
        creationflags=flags,
    ) as git:
        deadline = threading.Timer(seconds, git.kill)
        deadline.daemon = True
        deadline.start()
        try:
            yield git
        finally:
            deadline.cancel()
            git.kill()


def output(
    top: Path, *arguments: str, seconds: float = SECONDS, stdin: IO[bytes] | None = None
) -> bytes | None:
    """None if git is missing, refuses, is too slow or prints too much."""
    try:
        with running(top, arguments, seconds, stdin) as git:
            assert git.stdout is not None
            printed = b""
            # One large read would set aside the whole limit each time.
            for size in (2**16, MOST_BYTES):
                printed += git.stdout.read(size)
                if len(printed) < size:
                    return None if git.wait() else printed
    except (OSError, ValueError):
        pass
    return None


def text(top: Path, *arguments: str, seconds: float = SECONDS) -> str | None:
    printed = output(top, *arguments, seconds=seconds)
    return None if printed is None else printed.decode("utf-8", "replace")


def commit_time(seconds: str) -> datetime:
    """Git takes any number for a date."""
    return datetime.fromtimestamp(int(seconds) if re.fullmatch(r"\d{1,10}\s*", seconds) else 0, UTC)


def blobs(top: Path, hashes: Iterable[str], largest: int) -> dict[str, bytes]:
    """Return the content of those that git has, and that are not too large."""
    sizes = [line.split() for line in _batch(top, "--batch-check", hashes).decode().splitlines()]
    small = [one[0] for one in sizes if one[1] == "blob" and int(one[2]) <= largest]
    printed, found, at = _batch(top, "--batch", small), {}, 0
    while at < len(printed):
        start = printed.index(b"\n", at) + 1
        hash, _, size = printed[at:start].decode().split()
        found[hash], at = printed[start : start + int(size)], start + int(size) + 1
    return found


def _batch(top: Path, mode: str, hashes: Iterable[str]) -> bytes:
    if not (asked := "".join(f"{hash}\n" for hash in hashes)):
        return b""
    with tempfile.TemporaryFile() as file:
        file.write(asked.encode())
        file.seek(0)
        return output(top, "cat-file", mode, stdin=file) or b""
