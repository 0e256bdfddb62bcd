"""Do each job at its usual size and at ten times that, and compare the processor time and the memory."""

import multiprocessing
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from random import Random

from backstory import Memory
from backstory.clients.base import Machine
from backstory.local.ingest import ingest
from backstory.model.redaction import redact, warm_up
from backstory.model.scopes import Caller
from backstory.recall.entities import entities_in
from backstory.recall.errors_seen import failure_in
from backstory.recall.terms import terms_of
from backstory.routing.router import Router
from faults import expect, live_in
from faults.invented import ran, sentence, write_transcript

TIMES = 10
WORST = 2 * TIMES
"""Shared cores are noisy. A job that is quadratic shows as about a hundred."""
_LEAST_SECONDS, _LEAST_MEGABYTES = 0.02, 5
_HUNG_SECONDS = 600

Work = Callable[[], object]
# Text that nearly matches, over and over, is what makes a pattern go back and try again.
HOSTILE = [
    *(
        "a",
        "a ",
        "A1",
        "aB3+",
        "a-",
        "a.",
        "a/",
        "a_",
        " ",
        "\n",
        "\\",
        '"',
        "'",
        "(",
        "[",
        "<",
        "`",
        "1",
        "梨",
    ),
    *("password=", "password: '", "token ", "secret_", "://a:", "a@", "--password ", "mysql -", "curl -u "),
    *(
        "-----BEGIN PRIVATE KEY-----\n",
        "eyJhbGc.",
        "Authorization: ",
        "Cookie: a=b; ",
        "kind: Secret\ndata:\n",
    ),
    *(
        "<private>",
        "<private a='b' ",
        "<system-reminder>",
        "Error: ",
        "1 days ago ",
        "# a\n",
        "- ",
        "> ",
        "|a",
    ),
    *("“", "<a ", "<<a ", "token", "test", ". ", "A that ", "[[ ", "a=(", " \n"),
]


def _store(folder: Path) -> tuple[Router, Memory]:
    router = Router.open(folder, Caller(), models="none")
    return router, Memory(router, lambda role: router.acting_for(Caller(agent=role)))


def _transcripts(files: int, turns: int, folder: Path, rng: Random) -> Work:
    for number in range(files):
        write_transcript(f"s{number}", [f"{sentence(rng)} {sentence(rng)}" for _ in range(turns)])
    router, _ = _store(folder / "store")
    return lambda: ingest(router, Machine.current(), router.settings)


def _notes(size: int, folder: Path, rng: Random) -> Work:
    _, memory = _store(folder / "store")
    return lambda: [memory.remember(f"{sentence(rng)} {number}", project="shop") for number in range(size)]


def _vault(size: int, folder: Path, rng: Random) -> Work:
    _, memory = _store(folder / "store")
    (pages := folder / "vault/shared").mkdir(parents=True)
    for number in range(size):
        (pages / f"{number}.md").write_text(f"---\nkind: fact\n---\n{sentence(rng)}\n", encoding="utf-8")
    return lambda: [memory.sync_vault(folder / name) for name in ("vault", "vault", "second vault")]


def _export(size: int, folder: Path, rng: Random) -> Work:
    _transcripts(max(size // 50, 1), 50, folder, rng)()
    return partial(_store(folder / "store")[1].export, folder / "all.jsonl")


def _import(size: int, folder: Path, rng: Random) -> Work:
    _export(size, folder, rng)()
    return partial(_store(folder / "other")[1].import_export, folder / "all.jsonl")


def _query(size: int, folder: Path, rng: Random) -> Work:
    _transcripts(4, 50, folder, rng)()
    _, memory = _store(folder / "store")
    memory.search("refund")
    queries = [" ".join(sentence(rng) for _ in range(size // 40))[:size], *_hostile(size)]
    return lambda: [(memory.search(query), memory.suggest(query)) for query in queries]


def _hostile(size: int) -> list[str]:
    return [piece * (size // len(piece)) for piece in HOSTILE]


def _redaction(size: int, folder: Path, rng: Random) -> Work:
    warm_up()
    texts = _hostile(size)
    return lambda: [len(redact(text)) for text in texts]


def _names(size: int, folder: Path, rng: Random) -> Work:
    texts = [f"{start}{text}!" for text in _hostile(size) for start in ("", "import ")]
    return lambda: [(len(entities_in(text)), failure_in("make", text), len(terms_of(text))) for text in texts]


def _hostile_turns(size: int, folder: Path, rng: Random) -> Work:
    warm_up()
    for number, text in enumerate(_hostile(size)):
        failing = ran("1", f"make {text} backstory", f"Exit code 1\nError: {text} b", failed=True)
        commit = f"git commit -m \"$(cat <<'END'\nFix it\n\nIt failed because {text} b\nEND\n)\""
        passing = [*ran("2", text, "", failed=False), *ran("3", commit, "[main 1a2b3c4] Fix", failed=False)]
        write_transcript(f"s{number}", [f"Why {text} b", *failing, *passing, f"So {text} b"])
    router, memory = _store(folder / "store")

    def work() -> None:
        ingest(router, Machine.current(), router.settings)
        for session in memory.sessions():
            memory.show(session.id)
        memory.brief(project="shop")
        memory.dream()

    return work


def _hostile_notes(size: int, folder: Path, rng: Random) -> Work:
    warm_up()
    (pages := folder / "pages").mkdir()
    for number, text in enumerate(_hostile(size)):
        (pages / f"{number}.md").write_text(f"{text} b", encoding="utf-8")
    return partial(_store(folder / "store")[1].import_notes, pages)


JOBS: dict[str, tuple[int, Callable[[int, Path, Random], Work]]] = {
    "a transcript of {} turns": (500, partial(_transcripts, 1)),
    "{} transcripts": (20, lambda size, folder, rng: _transcripts(size, 10, folder, rng)),
    "saving {} notes": (30, _notes),
    "a vault of {} notes": (30, _vault),
    "an export of {} turns": (500, _export),
    "an import of {} turns": (500, _import),
    "queries of {} characters": (2000, _query),
    "redacting hostile texts of {} characters": (5000, _redaction),
    "reading names and errors in hostile texts of {} characters": (2000, _names),
    "taking in, showing and dreaming hostile turns of {} characters": (1000, _hostile_turns),
    "importing hostile markdown of {} characters": (1000, _hostile_notes),
}


def _megabytes(field: str) -> float:
    status = Path("/proc/self/status").read_text(encoding="utf-8")
    return int(status.partition(f"{field}:")[2].split()[0]) / 1000


def _measure(
    prepare: Callable[[int, Path, Random], Work], size: int, folder: Path, seed: int, pipe: Connection
) -> None:
    live_in(folder / "warm")
    # What a first call loads would hide the growth.
    prepare(min(size // 10 + 1, 50), folder / "warm", Random(seed))()
    live_in(folder / "home")
    work = prepare(size, folder / "home", Random(seed))
    Path("/proc/self/clear_refs").write_text("5", encoding="utf-8")  # starts the peak afresh
    held, began = _megabytes("VmRSS"), time.process_time()
    work()
    pipe.send((time.process_time() - began, _megabytes("VmHWM") - held))


def _cost(
    prepare: Callable[[int, Path, Random], Work], size: int, folder: Path, seed: int
) -> tuple[float, float]:
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(
        target=_measure, args=(prepare, size, folder, seed, theirs)
    )
    child.start()
    child.join(_HUNG_SECONDS)
    child.kill()
    expect(ours.poll(), f"The job failed or hung at the size {size:,}.")
    seconds, megabytes = ours.recv()
    return max(seconds, _LEAST_SECONDS), max(megabytes, _LEAST_MEGABYTES)


def campaign(folder: Path, seed: int) -> dict[str, object]:
    Memory.open(folder / "warm").close()
    counts, steep = {}, []
    for number, (name, (size, prepare)) in enumerate(JOBS.items()):
        usual, large = (_cost(prepare, n, folder / f"{number}-{n}", seed) for n in (size, TIMES * size))
        slower, larger = large[0] / usual[0], large[1] / usual[1]
        name = name.format(f"{size:,} and {TIMES * size:,}")
        counts[name] = (
            f"time ×{slower:.1f} (to {large[0]:.1f} s), memory ×{larger:.1f} (to {large[1]:.0f} MB)"
        )
        steep += [name] * (max(slower, larger) > WORST)
    expect(not steep, f"Cost grows faster than the job for {steep}: {counts}")
    return counts
