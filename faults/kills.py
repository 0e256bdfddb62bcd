"""SIGKILL each kind of work, and the resident, at seeded moments."""

import random
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from backstory import Memory
from backstory.local.address import Address
from backstory.local.resident import connect, stop_resident
from backstory.model.errors import BackstoryError
from backstory.model.scopes import Caller
from backstory.server import resident, run_resident  # noqa: F401 - loaded once, for every fork
from faults import expect
from faults.driving import eventually
from faults.forks import Fork, Moment
from faults.jobs import JOBS, Job, Writing, writes

Run = Callable[[Moment], Fork]


def campaign(
    folder: Path, seed: int, each: int = 24, kinds: tuple[type[Job], ...] = JOBS
) -> dict[str, object]:
    rng, landed = random.Random(seed), {}
    for kind in kinds:
        job = kind(folder)
        landed[job.name] = kill(job, partial(Fork, job.work), rng, each)
        if isinstance(job, Writing):
            landed["residents"] = kill(job, partial(write_through_resident, job), rng, each)
    counts: dict[str, object] = {name: f"{times} of {each}" for name, times in landed.items()}
    return {"kills that landed in mid-work": f"{sum(landed.values())} of {each * len(landed)}"} | counts


def kill(job: Job, run: Run, rng: random.Random, times: int) -> int:
    """Return how many of the kills landed before the work was done."""
    job.start_over()
    began, whole = time.monotonic(), run(Moment())
    whole.was_cut_short()
    landed = 0
    for moment in _spread(rng, times, whole.steps.value, time.monotonic() - began):
        job.start_over()
        try:
            landed += run(moment).was_cut_short()
            job.recover()
        except Exception as error:
            error.add_note(f"Among the {job.name}, after a kill at {moment}.")
            raise
    return landed


def _spread(rng: random.Random, times: int, steps: int, seconds: float) -> Iterator[Moment]:
    for number in range(times):
        share = (number + rng.random()) / times
        yield Moment(seconds=share * seconds) if number % 3 == 2 else Moment(step=int(share * steps))


def write_through_resident(job: Job, moment: Moment) -> Fork:
    """The writer notices nothing, or is told that one write is in doubt."""
    fork = Fork(run_resident, moment)
    try:
        eventually(lambda: Path(Address().card).exists() or fork.has_ended(), "The resident did not start.")
        with closing(Memory(connect(Caller()))) as memory:
            for write in writes(memory):
                write()
                job.acknowledged.value += 1
        fork.is_done.value = not fork.has_ended()
    except BackstoryError as error:
        expect("may have been done already" in str(error), f"A writer was told: {error}")
    finally:
        stop_resident()
        for left in (Address().card, Address().socket):
            Path(left).unlink(missing_ok=True)
    return fork
