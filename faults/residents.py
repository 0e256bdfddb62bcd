"""Start twenty hooks at once and kill the resident, over and over. Then watch its memory."""

import ctypes
import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, suppress
from pathlib import Path

import psutil

from backstory import Memory
from backstory.local.address import Address
from backstory.local.relay import Relay, surroundings
from backstory.local.resident import connect, start_resident, stop_resident
from backstory.model.scopes import Caller
from faults import expect
from faults.driving import eventually, hook, payload
from faults.invented import RULE, sentence
from faults.jobs import Restoring
from faults.soundness import require_sound

HOOKS = 20
GROWTH = 1.05
_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER


def campaign(folder: Path, seed: int, rounds: int = 10, calls: int = 10_000) -> dict[str, object]:
    expect(sys.platform == "linux", "This campaign needs Linux.")
    # Whatever a hook leaves behind becomes a child of this process, so all of it is seen and nothing else.
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, 1, 0, 0, 0)
    rng, job = random.Random(seed), Restoring(folder)
    job.start_over()
    try:
        briefs, kills = zip(*(_round(number, rng) for number in range(rounds)), strict=True)
        memory = _memory_over(calls, rng) if calls else {}
    finally:
        eventually(lambda: not stop_resident() and not _descendants(), "A process was left behind.")
    require_sound()
    return {
        "hooks that passed": rounds * HOOKS,
        "with a brief": sum(briefs),
        "residents killed": sum(kills),
    } | memory


def _round(number: int, rng: random.Random) -> tuple[int, int]:
    """Kill the resident once among the hooks if it is up by then, and once after them."""
    kill_at, kills = time.monotonic() + rng.uniform(0.5, 4), 0
    with ThreadPoolExecutor(HOOKS) as pool:
        hooks = [pool.submit(hook, "SessionStart", f"{number}-{one}") for one in range(HOOKS)]
        while wait(hooks, 0.05).not_done:
            serving = _serving()
            if serving and not kills and time.monotonic() > kill_at:
                kills += _kill(serving)
    eventually(lambda: _serving() == _descendants(), "A process other than the resident stays.")
    kills += _kill(_serving())
    expect(not _descendants(), "A process outlived the resident.")
    return sum(RULE in one.result() for one in hooks), kills


def _descendants() -> list[psutil.Process]:
    alive = []
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                alive.append(process)
    return alive


def _serving() -> list[psutil.Process]:
    """Those that listen. Others start, find the lock taken and end."""
    socket, found = Address().socket, []
    for process in _descendants():
        with suppress(psutil.Error):
            is_own = "resident" in process.cmdline() and os.getsid(process.pid) == process.pid
            if is_own and any(link.laddr == socket for link in process.net_connections("unix")):
                found.append(process)
    expect(len(found) <= 1, f"{len(found)} residents run at once.")
    return found


def _kill(processes: list[psutil.Process]) -> int:
    for process in processes:
        process.kill()
        process.wait()
    return len(processes)


def _memory_over(calls: int, rng: random.Random) -> dict[str, object]:
    """The hooks are sent as their program would send them, without a process for each."""
    eventually(start_resident, "The resident does not start.")
    [resident], sizes = _serving(), []
    events = (
        "SessionStart",
        "UserPromptSubmit",
        "PostToolUseFailure",
        "PostToolUse",
        "UserPromptSubmit",
        "Stop",
    )
    with closing(Memory(connect(Caller()))) as memory:
        for number in range(calls):
            said = sentence(rng)
            if number % 10 == 9:
                expect(memory.search(said), "A search found nothing.")
            else:
                fields = {
                    "prompt": said,
                    "tool_name": "Bash",
                    "tool_input": {"command": "make"},
                    "error": said,
                }
                given, now = payload(rng.choice(events), f"long-{number // 20}", **fields), time.time()
                relay = Relay("claude-code", "backstory", now, now + 60, surroundings(), given)
                expect(Address().post("/hook", relay.packed(), 60)[0] == 200, "A hook was refused.")
            if (number + 1) % (calls // 10) == 0:
                sizes.append(resident.memory_info().rss / 2**20)
    expect(sizes[-1] < GROWTH * max(sizes[:2]), f"The resident grew, in MB: {sizes}")
    return {"calls to one resident": calls, "MB after each tenth": " ".join(f"{size:.0f}" for size in sizes)}
