"""How long warm hooks take on a store of real transcripts, and how much memory the resident holds.

python -m bench.hooks DATA [--rounds 40]
"""

import argparse
import json
import os
import sys
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil

from backstory.local.hooks import recent_failures
from backstory.local.resident import connect, start_resident, stop_resident
from backstory.model.results import Hit, Session, Status
from backstory.model.scopes import Caller
from backstory.transport import Transport
from bench.processes import PROGRAM, Cost, compare, run, temporary_home


def hook(env: dict[str, str], resident: psutil.Process, **payload: object) -> Cost:
    """Its CPU time includes all that the resident used meanwhile."""
    before = sum(resident.cpu_times()[:2])
    cost = run([PROGRAM, "hook", "claude-code"], env, json.dumps(payload).encode())
    return replace(cost, cpu=cost.cpu + sum(resident.cpu_times()[:2]) - before)


def await_sweep(transport: Transport) -> None:
    """Return once the store has stood still for some seconds, with every passage embedded."""
    before = None
    while True:
        time.sleep(3)
        status = transport.call("status", Status)
        if before == status.turns and status.turns and not status.unembedded:
            return
        before = status.turns


def measure(env: dict[str, str], rounds: int) -> None:
    if not (info := start_resident()):
        raise SystemExit(f"The resident did not start: {recent_failures()}")
    resident = psutil.Process(info.pid)
    # The first hook makes the resident itself take in the whole history.
    hook(env, resident, hook_event_name="SessionStart", session_id="first", cwd=env["HOME"])
    with closing(connect(Caller())) as transport:
        await_sweep(transport)
        sessions = [one for one in transport.call("sessions", list[Session]) if one.folder and one.title]
        for session in sessions:
            transport.call("search", list[Hit], query=session.title, project=session.project)
    baseline: list[Cost] = []
    starts: list[Cost] = []
    prompts: list[Cost] = []
    first_prompts: list[Cost] = []
    for number in range(rounds):
        earlier = sessions[number * len(sessions) // rounds]
        # The same prompt in another session first, so that the transformer has seen its passages.
        other = {"session_id": f"other-{number}", "cwd": earlier.folder, "prompt": earlier.title}
        first_prompts.append(hook(env, resident, hook_event_name="UserPromptSubmit", **other))
        new = {"session_id": f"new-{number}", "cwd": earlier.folder}
        baseline.append(run([sys.executable, "-c", "pass"], env))
        starts.append(hook(env, resident, hook_event_name="SessionStart", source="startup", **new))
        baseline.append(run([sys.executable, "-c", "pass"], env))
        prompts.append(hook(env, resident, hook_event_name="UserPromptSubmit", prompt=earlier.title, **new))
    for name, costs, limit in (
        ("start", starts, 5),
        ("prompt", prompts, 8),
        ("uncached prompt", first_prompts, 8),
    ):
        spoke = sum(bool(cost.output) for cost in costs)
        compare(f"{name} hook ({spoke} of {rounds} injected) against python -c pass", costs, baseline, limit)
    size = resident.memory_info().rss / 1e6
    print(f"resident after {len(sessions)} sessions and as many searches: {size:.0f} MB; target 400 MB")
    for failure in recent_failures():
        print(f"failure: {failure.why}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds transcripts/")
    parser.add_argument("--rounds", type=int, default=40)
    arguments = parser.parse_args()
    with temporary_home(arguments.data) as env:
        os.environ.clear()
        os.environ.update(env)
        try:
            measure(env, arguments.rounds)
        finally:
            stop_resident()


if __name__ == "__main__":
    main()
