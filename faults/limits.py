"""Give input past each stated limit to a process whose memory and time are capped."""

import gzip
import json
import multiprocessing
import resource
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import psutil
from click.testing import CliRunner

from backstory import Memory
from backstory.cli.group import backstory
from backstory.local.address import Address
from backstory.local.configs import files, jsonc
from backstory.model.errors import InputError
from backstory.model.scopes import Caller
from backstory.settings import load_settings
from backstory.transport.over_socket import OverSocket
from faults import expect, live_in
from tests.clients.transcripts import CLAUDE, jsonl
from tests.residents import UNHURRIED

SECONDS = 10
"""Of processor time, opening the store included."""
MEGABYTES = 700
"""That may be allocated beyond what the process holds at its start."""
HUGE = 4 * 2**30
_HEADER = b'{"type":"backstory-export","format":1}\n'


@dataclass(frozen=True)
class Case:
    name: str
    says: str
    """What the refusal must hold: the limit, as docs/limits.md has it."""
    attempt: Callable[[Path], object]
    """Raises an InputError, or returns a report."""

    def said(self, folder: Path) -> str:
        try:
            return str(self.attempt(folder))
        except InputError as error:
            return str(error)


def _file(path: Path, start: bytes = b"", size: int = 0, end: bytes = b"") -> Path:
    """Up to `size` it is a hole, which takes no disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(start)
        file.truncate(max(size, len(start)))
        file.seek(0, 2)
        file.write(end)
    return path


def _packed(start: bytes, size: int, end: bytes = b"") -> bytes:
    return gzip.compress(start) + gzip.compress(b"a" * 2**22) * (size >> 22) + gzip.compress(end)


def _memory(job: Callable[[Memory], object]) -> object:
    with Memory.open() as memory:
        return job(memory)


def _command(*words: object, stdin: object = None) -> str:
    result = CliRunner().invoke(backstory, list(map(str, words)), input=stdin, catch_exceptions=False)
    return result.output


def _piped(path: Path, *words: str) -> str:
    with path.open("rb") as file:
        return _command(*words, stdin=file)


def _page(folder: Path, head: str, size: int = 0) -> str:
    _file(folder / "vault/shared/a.md", f"---\n{head}\n---\nText".encode(), size)
    return _command("vault", "sync", folder / "vault")


def _spec(folder: Path, text: str, size: int = 0) -> str:
    _file(folder / "shop/.git/HEAD", b"ref: refs/heads/main\n")
    _file(folder / "shop/backstory.toml", text.encode(), size)
    return _command("brief", "--project", folder / "shop")


def _hook(folder: Path) -> str:
    with _file(folder / "payload", size=2**27).open("rb") as payload:
        subprocess.run([*UNHURRIED, "hook", "codex"], stdin=payload, check=True)
    return (folder / "backstory/hooks.log").read_text(encoding="utf-8")


def _to_the_resident(folder: Path) -> object:
    return OverSocket(lambda path, body: Address().post(path, body, 1), Caller()).call(
        "search", list, query="a" * 65 * 2**20
    )


def _remember(text: str = "Text", **fields: object) -> Callable[[Path], object]:
    return lambda folder: _memory(lambda memory: memory.remember(text, **fields))


def _record(**fields: int) -> Callable[[Path], object]:
    turn = lambda: {"text": "Text"} | {name: "a " * (size // 2 + 1) for name, size in fields.items()}  # noqa: E731
    return lambda folder: _memory(lambda memory: memory.record([turn()]))


def _ingest(path: Path) -> str:
    return _command("ingest", path, "--words-only")


_GEMINI = b'{"sessionId": "s", "projectHash": "0", '
_TURN = b'{"text": "Text"}\n'
CASES = [
    Case("a note", "100,000", lambda folder: _remember("a " * 10**7)(folder)),
    Case("a note's reasons", "100", _remember(kind="decision", reasons=["Why"] * 100_000)),
    Case("a subject", "200", _remember(subject="a" * 4000)),
    Case("a note's path", "1,000", _remember(path="shared/" + "a/" * 2000 + "a.md")),
    Case("a project's name", "4,096", _remember(project="a" * 10**6)),
    Case("a turn", "2,000,000", _record(text=5 * 10**7)),
    Case("a turn's id", "4,096", _record(id=10**7)),
    Case("standard input", "2,000,000", lambda f: _piped(_file(f / "in", size=HUGE), "remember", "-")),
    Case(
        "a transcript's line", "32 MiB", lambda f: _ingest(_file(f / "s.jsonl", jsonl(CLAUDE), 2**28, b"\n"))
    ),
    Case(
        "a packed transcript's line",
        "32 MiB",
        lambda f: _ingest(_file(f / "s.jsonl.gz", _packed(_TURN, 2**28, b"\n"))),
    ),
    Case(
        "a transcript's nesting",
        "broken",
        lambda f: _ingest(_file(f / "s.jsonl", _TURN + b"[" * 10**7 + b"\n")),
    ),
    Case("a Gemini CLI chat", "64 MiB", lambda f: _ingest(_file(f / "session-s.json", _GEMINI, HUGE))),
    Case("a hook's input", "16 MB", _hook),
    Case("a request to the resident", "64 MB", _to_the_resident),
    Case("a vault's file", "2 MB", lambda f: _page(f, "a: b", HUGE)),
    Case("a vault's index", "index.md", lambda f: (_file(f / "vault/index.md", size=HUGE), _page(f, "a: b"))),
    Case("front matter", "200,000", lambda f: _page(f, "a: b\n" * 300_000)),
    Case("front matter's nesting", "8 deep", lambda f: _page(f, "a: " + "[" * 9 + "]" * 9)),
    Case("front matter that opens and opens", "line 2", lambda f: _page(f, "a: " + "[" * 190_000)),
    Case("front matter's aliases", "Aliases", lambda f: _page(f, "a: &a [b, b]\nc: [*a, *a]")),
    Case("the spec", "32 KB", lambda f: _spec(f, "", HUGE)),
    Case("the spec's steering", "steering", lambda f: _spec(f, f"steering = '{'a' * 30_000}'")),
    Case("the spec's context files", "40", lambda f: _spec(f, f"context = {json.dumps(['a'] * 5000)}")),
    Case("the spec's nesting", "nested", lambda f: _spec(f, "a = " + "[" * 30_000)),
    Case("the spec's dotted key", "20 parts", lambda f: _spec(f, "a." * 16_000 + "a = 1")),
    Case("imported markdown", "5 MB", lambda f: _command("import", _file(f / "a.md", size=HUGE))),
    Case("a mem0 export", "50 MB", lambda f: _command("import", _file(f / "a.json", size=HUGE))),
    Case(
        "a mem0 export's nesting", "nested", lambda f: _command("import", _file(f / "a.json", b"[" * 10**7))
    ),
    Case("an export's line", "256 MB", lambda f: _command("import", _file(f / "a.jsonl", _HEADER, HUGE))),
    Case(
        "a packed export's line",
        "256 MB",
        lambda f: _command("import", _file(f / "a.jsonl.gz", _packed(_HEADER, HUGE))),
    ),
    Case("a question's line", "16,000,000", lambda f: _command("eval", _file(f / "q.jsonl", size=HUGE))),
    Case(
        "a baseline",
        "50 MB",
        lambda f: _command("eval", _file(f / "q.jsonl", _TURN), "--baseline", _file(f / "b.json", size=HUGE)),
    ),
    Case("the settings", "1 MB", lambda f: load_settings(_file(f / "settings.toml", size=HUGE).parent)),
    Case(
        "the settings' nesting",
        "nested",
        lambda f: load_settings(_file(f / "settings.toml", b"a = " + b"[" * 10**5).parent),
    ),
    Case("a client's config", "100 MB", lambda f: files.read(_file(f / "a.json", size=HUGE))),
    Case("a client config's nesting", "100 levels", lambda f: jsonc.load("[" * 10**7)),
]


def _capped(case: Case, folder: Path, pipe: Connection) -> None:
    live_in(folder)
    data = psutil.Process().memory_info().data + MEGABYTES * 10**6
    resource.setrlimit(resource.RLIMIT_DATA, (data, data))
    resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        said = case.said(folder)
    except Exception as error:
        said = f"Unexpected {type(error).__name__}"
    pipe.send((said[:2000], time.process_time() + resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime))


def refusal(case: Case, folder: Path) -> tuple[str, float]:
    """Return what was said, and the processor's seconds."""
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=_capped, args=(case, folder, theirs))
    child.start()
    child.join()
    return ours.recv() if ours.poll() else (f"Unexpected end, with status {child.exitcode}", SECONDS)


def campaign(folder: Path, seed: int) -> dict[str, object]:
    Memory.open(folder / "warm").close()  # so that no fork spends its time on imports
    results = {case: refusal(case, folder / str(number)) for number, case in enumerate(CASES)}
    wrong = [
        f"{case.name}: {said[:300]!r}"
        for case, (said, _) in results.items()
        if case.says not in said.replace(str(folder), "") or "Unexpected" in said
    ]
    expect(not wrong, "\n".join(["Not refused with the limit's name:", *wrong]))
    slowest = max(results, key=lambda case: results[case][1])
    return {"refused": len(results), "slowest": f"{slowest.name}, {results[slowest][1]:.1f} s"}
