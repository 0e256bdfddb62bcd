"""Sixteen processes write to a store that does not exist yet."""

import os
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from multiprocessing import RawValue
from pathlib import Path

from backstory import Memory, StoreError
from faults import expect, live_in
from faults.forks import Fork
from faults.soundness import require_same, require_sound, rows
from tests.statements import share_compiled_statements

WRITERS = 16
_refusals = RawValue("q")


def campaign(folder: Path, seed: int, rounds: int = 4, each: int = 3) -> dict[str, object]:
    rng = random.Random(seed)
    share_compiled_statements()
    live_in(folder / "warming")
    _write(0, 1)
    for round in range(rounds):
        live_in(folder / str(round))
        gate, opener = os.pipe()
        # In later rounds, some arrive while the first is making the tables.
        delays = [rng.uniform(0, 0.03 * round) for _ in range(WRITERS)]
        forks = [Fork(partial(_race, gate, delay, writer, each)) for writer, delay in enumerate(delays)]
        os.write(opener, bytes(WRITERS))
        expect(not any([fork.was_cut_short() for fork in forks]), "A writer was killed.")  # noqa: C419
        os.close(gate)
        os.close(opener)
        require_sound()
        wanted = Counter((_text(writer, number),) for writer in range(WRITERS) for number in range(each))
        require_same(Counter(rows("SELECT text FROM notes")), wanted)
        require_same(Counter(rows("SELECT text FROM turns")), wanted)
        expect(rows("SELECT name FROM projects") == [("shop",)], "The project was made twice.")
    writes = rounds * WRITERS * each * 2
    return {"new stores": rounds, "writes, all kept once": writes, "told to try again": _refusals.value}


def _race(gate: int, delay: float, writer: int, each: int) -> None:
    os.read(gate, 1)
    time.sleep(delay)
    _write(writer, each)


def _write(writer: int, each: int) -> None:
    with Memory.open() as memory:
        for text in (_text(writer, number) for number in range(each)):
            _insist(partial(memory.remember, text, project="shop"))
            _insist(partial(memory.record, [{"session": "shared", "text": text}], project="shop"))


def _insist(write: Callable[[], object]) -> None:
    """On a starved machine a writer's turn may not come in half a minute. It is told to try again."""
    for _ in range(2):
        try:
            write()
            return
        except StoreError as error:
            expect("is locked" in str(error), f"A writer was told: {error}")
            _refusals.value += 1
    write()


def _text(writer: int, number: int) -> str:
    return f"Writer {writer} wrote line {number}"
