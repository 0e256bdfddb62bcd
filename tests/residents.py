"""Run hooks and residents as the processes that they are."""

import json
import subprocess
import sys
import time

from tests.clients.transcripts import claude, jsonl

PROGRAM = [sys.executable, "-P", "-m", "backstory"]
# Cores may be shared, and these tests are about what a hook does, not how fast.
UNHURRIED = [
    sys.executable,
    "-P",
    "-c",
    "import backstory.hook as hook, backstory.__main__ as program; hook.HOOK_SECONDS = 60; program.main()",
]


def payload(event, session="new", folder="/shop", transcript=None, **fields):
    named = {"hook_event_name": event, "session_id": session, "cwd": str(folder)}
    return json.dumps(named | {"transcript_path": transcript and str(transcript)} | fields).encode()


def hook(given, client="claude-code", *more, program=PROGRAM, **options):
    """Return the text that the hook injects."""
    done = subprocess.run([*program, "hook", client, *more], input=given, capture_output=True, **options)
    assert (done.returncode, done.stderr) == (0, b"")
    return injected(done.stdout)


def injected(reply):
    return json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""


def write_session(home, session, prompt, reply="Done, and the tests pass.", folder="/shop"):
    path = home / ".claude/projects/shop" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    records = claude(("user", prompt), ("assistant", reply), sessionId=session, cwd=str(folder))
    path.write_bytes(jsonl(record | {"uuid": session + record["uuid"]} for record in records))
    return path


def eventually(condition, seconds=60):
    """Another process gives no event to wait on."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result
