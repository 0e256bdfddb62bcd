"""Drive a system in a process of its own, with an empty home."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HOME

from backstory.home import cache_folder
from backstory.local.evaluation.measures import HITS
from backstory.local.evaluation.questions import Question
from bench.systems.install import PEERS, ROOT, installed, peer_environment
from bench.systems.serve import Found

NAMES = {"backstory": "Backstory", "bm25": "BM25", "mem0": "mem0", "mempalace": "MemPalace"}

_WARM_UP = [
    {"id": str(number), "session": "warm-up", "time": "2020-01-01T00:00:00Z", "speaker": "user", "text": text}
    for number, text in enumerate(("The kettle in Oslo is blue.", "Ada bought that kettle on Monday."))
]


class Running:
    def __init__(self, name: str, process: "subprocess.Popen[str]") -> None:
        self.name = name
        self.startup_seconds = 0.0
        self._process = process

    def call(self, method: str, **arguments: object) -> tuple[Any, float]:
        """Return the adapter's value, and the seconds that it took."""
        assert self._process.stdin and self._process.stdout
        print(json.dumps([method, arguments]), file=self._process.stdin, flush=True)
        reply = self._process.stdout.readline()
        if not reply:
            raise RuntimeError(f"{self.name} stopped during `{method}`. Its own error is above.")
        value, seconds = json.loads(reply)
        return value, seconds

    def search(self, question: Question, limit: int = HITS) -> tuple[list[Found], float]:
        """Return the hits, and milliseconds."""
        now = question.time and question.time.isoformat()
        hits, seconds = self.call("search", text=question.text, now=now, limit=limit)
        return hits, seconds * 1000

    def search_all(self, questions: Sequence[Question]) -> tuple[list[list[Found]], list[float]]:
        replies = [self.search(question) for question in questions]
        return [hits for hits, _ in replies], [milliseconds for _, milliseconds in replies]

    @contextmanager
    def store(self, folder: Path) -> Iterator[float]:
        """Open the store in a folder, and yield the seconds that this took."""
        folder.mkdir(parents=True, exist_ok=True)
        _, seconds = self.call("open", folder=str(folder))
        yield seconds
        self.call("close")


@contextmanager
def running(name: str, *, warm_up: bool = True) -> Iterator[Running]:
    """Start a system and use it once on a scratch store, so that no later figure pays for loading."""
    python = installed(name) if name in PEERS else Path(sys.executable)
    with tempfile.TemporaryDirectory(prefix="bench-home-") as home:
        environment, start = _environment(name, Path(home)), time.perf_counter()
        command = [str(python), "-m", "bench.systems.serve", name]
        with subprocess.Popen(
            command,
            cwd=ROOT,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
        ) as process:
            system = Running(name, process)
            if warm_up:
                with system.store(Path(home, "warm-up")):
                    system.call("add", turns=_WARM_UP)
                    system.search(Question("", "Who bought a kettle?"))
            system.startup_seconds = time.perf_counter() - start
            yield system


def _environment(name: str, home: Path) -> dict[str, str]:
    if name in PEERS:
        # Only these pass, so that no key or setting of the person's reaches a peer.
        kept = {key: os.environ[key] for key in ("PATH", "LANG", "TMPDIR") if key in os.environ}
        threads = {key: value for key, value in os.environ.items() if key.endswith("_NUM_THREADS")}
        return kept | threads | peer_environment(name, home) | {"HOME": str(home)}
    caches = {"HF_HOME": HF_HOME, "XDG_CACHE_HOME": str(Path(cache_folder()).parent)}
    return {**os.environ, **caches, "HOME": str(home), "BACKSTORY_HOME": str(home / "backstory")}
