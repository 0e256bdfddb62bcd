"""Fill the disk at seeded points of each kind of work, and make it read-only."""

import ctypes
import json
import os
import random
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from backstory import Memory
from backstory.local.resident import start_resident, stop_resident
from backstory.model.errors import BackstoryError
from faults import expect
from faults.driving import command, eventually, hook
from faults.forks import Fork
from faults.invented import RULE, write_transcript
from faults.jobs import JOBS, Job, Writing
from faults.soundness import contents, require_same, require_sound, rows

DISK_BYTES = 24 * 2**20
_NEW_MOUNTS, _NEW_USER = 0x20000, 0x10000000
_READ_ONLY, _REMOUNT, _ALL_PRIVATE = 0x1, 0x20, 0x44000
_FULL, _STUCK = r"(?i)no space left|disk is full", r"read-only|Read-only|permissions"
_libc = ctypes.CDLL(None, use_errno=True)


def campaign(
    folder: Path, seed: int, each: int = 8, kinds: tuple[type[Job], ...] = JOBS
) -> dict[str, object]:
    def on_own_disk() -> None:
        counts = _campaign(_own_disk(folder / "disk"), folder, random.Random(seed), each, kinds)
        (folder / "counts").write_text(json.dumps(counts), encoding="utf-8")

    # Only a process with one thread can enter a namespace.
    expect(not Fork(on_own_disk).was_cut_short(), "The campaign was killed.")
    return dict(json.loads((folder / "counts").read_bytes()))


def _campaign(
    disk: Path, outside: Path, rng: random.Random, each: int, kinds: tuple[type[Job], ...]
) -> Counter[str]:
    counts = Counter[str]()
    for kind in kinds:
        job = kind(disk)
        for number in range(each):
            job.start_over()
            # From nothing to a few megabytes, evenly by powers of two.
            room = int(2 ** (14 + 7 * (number + rng.random()) / each)) if number else 0
            with _full(disk, room):
                counts["full: refused" if _is_refused(job.work, _FULL) else "full: fitted"] += 1
            job.recover()
        job.start_over()
        with _read_only(disk):
            expect(_is_refused(job.work, _STUCK), f"The {job.name} wrote to a read-only disk.")
        counts["read-only: refused"] += 1
        job.recover()
        if isinstance(job, Writing):
            job.start_over()
            counts["hooks that passed"] += _hooks_without_room(disk) + _reading_only(disk, outside)
        for entry in disk.iterdir():
            shutil.rmtree(entry)
    return counts


def _is_refused(work: Callable[[], object], cause: str) -> bool:
    try:
        work()
    except BackstoryError as error:
        expect(re.search(cause, str(error)), f"The error does not name its cause: {error}")
        return True
    return False


def _hooks_without_room(disk: Path) -> int:
    transcript = str(write_transcript("late", ["Move the refund webhook", "Moved."]))
    late = "SELECT turns FROM sessions WHERE source_id = 'late'"
    try:
        with _full(disk, 0):
            hook("SessionStart", "cold")
        eventually(start_resident, "The resident does not start.")
        with _full(disk, 0):
            hook("Stop", "late", transcript_path=transcript)
            hook("SessionStart", "warm")
        again = partial(hook, "Stop", "late", transcript_path=transcript)
        eventually(
            lambda: not again() and rows(late) == [(2,)], "What was said on a full disk was not captured."
        )
    finally:
        stop_resident()
    require_sound()
    return 4


def _reading_only(disk: Path, outside: Path) -> int:
    """One can still search and back up, and the resident does not stay read-only afterwards."""
    try:
        with _read_only(disk):
            with Memory.open() as memory:
                expect(memory.search("invoices per tenant")[0].text == RULE, "A search failed.")
            backup = Path(command("backup", outside)["path"])
            eventually(start_resident, "The resident does not start.")
            hook("SessionStart", "stuck")
        require_same(contents(backup), contents())
        command("remember", "Writing works again")
    finally:
        stop_resident()
    return 1


def _own_disk(folder: Path) -> Path:
    """Mount a small file system that only this process and its children see."""
    user, group = os.getuid(), os.getgid()
    _require(_libc.unshare(_NEW_USER | _NEW_MOUNTS))
    for name, line in {
        "setgroups": "deny",
        "uid_map": f"{user} {user} 1",
        "gid_map": f"{group} {group} 1",
    }.items():
        Path("/proc/self", name).write_text(line, encoding="ascii")
    _mount(Path("/"), _ALL_PRIVATE)
    folder.mkdir()
    _mount(folder, 0, f"size={DISK_BYTES}".encode())
    expect(shutil.disk_usage(folder).total == DISK_BYTES, "The small disk is not mounted.")
    return folder


def _mount(folder: Path, flags: int, options: bytes | None = None) -> None:
    _require(_libc.mount(b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(flags), options))


def _require(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), "This campaign needs Linux with user namespaces")


@contextmanager
def _full(disk: Path, room: int) -> Iterator[None]:
    with (filler := disk / "filler").open("wb", buffering=0) as file:
        with suppress(OSError):
            while True:
                file.write(bytes(2**20))
        file.truncate(file.tell() - room)
    try:
        yield
    finally:
        filler.unlink()


@contextmanager
def _read_only(disk: Path) -> Iterator[None]:
    _mount(disk, _REMOUNT | _READ_ONLY)
    try:
        yield
    finally:
        _mount(disk, _REMOUNT)
