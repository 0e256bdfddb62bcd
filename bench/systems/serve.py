"""Run one adapter: a JSON request on each line of stdin, a JSON reply on each line of stdout.

This runs in the system's own environment, so it uses the standard library only. Calls are timed here,
which leaves the pipe out of every figure.
"""

import importlib
import json
import os
import sys
import time
from pathlib import Path
from typing import Any, TypedDict

Turn = dict[str, Any]


class Found(TypedDict):
    id: str
    session: str
    text: str


class Adapter:
    package: str | None = None

    def open(self, folder: str) -> None:
        raise NotImplementedError

    def add(self, turns: list[Turn]) -> None:
        """Return once the turns can be found."""
        raise NotImplementedError

    def search(self, text: str, now: str | None, limit: int) -> list[Found]:
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError

    def sessions(self, text: str, limit: int) -> list[str] | None:
        """Rank whole sessions, if the system has a way of its own."""
        return None

    def version(self) -> str:
        from importlib.metadata import version

        return version(self.package or "")

    def megabytes(self) -> dict[str, float]:
        return process_megabytes(os.getpid())


def process_megabytes(pid: int) -> dict[str, float]:
    # getrusage would not do: on Linux a child starts with its parent's peak.
    lines = Path(f"/proc/{pid}/status").read_text(encoding="utf-8").splitlines()
    status = dict(line.split(":", 1) for line in lines)
    return {name: int(status[key].split()[0]) / 1024 for name, key in (("rss", "VmRSS"), ("peak", "VmHWM"))}


def spoken(turn: Turn) -> str:
    return f"{turn['speaker']}: {turn['text']}"


def main(name: str) -> None:
    replies = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)  # libraries print
    adapter = importlib.import_module(f"bench.systems.{name}").System()
    for line in sys.stdin:
        method, arguments = json.loads(line)
        start = time.perf_counter()
        value = getattr(adapter, method)(**arguments)
        print(json.dumps([value, time.perf_counter() - start]), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
