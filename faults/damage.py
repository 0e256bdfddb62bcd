"""Overwrite the database's header, with and without a resident, and bring the memory back."""

import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from backstory import Memory, StoreError
from backstory.local.resident import start_resident, stop_resident
from faults import expect
from faults.driving import command, eventually, hook
from faults.invented import RULE
from faults.jobs import Job, Restoring
from faults.next_schema import later_build
from faults.soundness import contents, require_same, require_sound, store_file

# By offset and length: the whole header, its fields that SQLite checks, and the first page after it.
PLACES = ((0, 100), (16, 2), (18, 1), (19, 1), (21, 3), (44, 4), (0, 4096), (100, 400))
STATES = ("no resident", "a resident")
# Closing the file in this process would drop the locks that this process holds on it.
_OVERWRITE = (
    "import os, sys; os.pwrite(os.open(sys.argv[1], os.O_WRONLY), sys.stdin.buffer.read(), int(sys.argv[2]))"
)


def campaign(
    folder: Path, seed: int, places: tuple[tuple[int, int], ...] = PLACES, states: tuple[str, ...] = STATES
) -> dict[str, object]:
    rng, job, counts = random.Random(seed), Restoring(folder), Counter[str]()
    for offset, length in places:
        for state in states:
            job.start_over()
            try:
                if state == "a resident":
                    eventually(start_resident, "The resident does not start.")
                noise = bytes(rng.randrange(129, 256) for _ in range(length))
                counts[f"{state}: {_damage_and_restore(job, offset, noise)}"] += 1
            except Exception as error:
                error.add_note(f"With {state}, and {length} bytes overwritten at {offset}.")
                raise
            finally:
                stop_resident()
    job.start_over()
    _go_back_a_version(job)
    return {**counts, "upgrades that an older build refused, and undid": 1}


def _damage_and_restore(job: Job, offset: int, noise: bytes) -> str:
    overwrite = [sys.executable, "-I", "-S", "-c", _OVERWRITE, str(store_file()), str(offset)]
    subprocess.run(overwrite, input=noise, check=True)
    hook("SessionStart", "a")
    broken = [check for check in command("doctor", status=1)["checks"] if check["state"] == "broken"]
    if not (own := [check for check in broken if check["subject"] in ("store", "writing")]):
        # The resident had the first page in memory, and has written it again.
        stop_resident()
        require_sound()
        require_same(contents(), job.before)
        return "healed"
    expect("damaged" in str(own[0]) and "backstory restore" in own[0]["cure"], f"The doctor said: {own}")
    kept = Path(command("restore", "--yes")["replaced"])
    expect(b"Said after the backup" in kept.read_bytes(), "The damaged file was not kept.")
    require_sound()
    require_same(contents(), job.after)
    with Memory.open() as memory:
        memory.remember("Writing works again")
        expect(memory.search("invoices per tenant")[0].text == RULE, "A search failed.")
    return "named by the doctor, kept and restored"


def _go_back_a_version(job: Job) -> None:
    with Memory.open() as running:
        with later_build():
            Memory.open().close()
        for use in (Memory.open, lambda: running.remember("Written by the older build")):
            try:
                use()
                expect(False, "An older build used a newer store.")
            except StoreError as error:
                expect("newer Backstory" in str(error), f"An older build said: {error}")
    [backup] = store_file().parent.glob("before-upgrade-*.db")
    command("restore", backup, "--yes")
    require_same(contents(), job.before)
