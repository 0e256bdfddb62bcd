"""Use the product as a person and a client do."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from click.testing import CliRunner

from backstory.cli.group import backstory
from backstory.clients.base import Machine
from backstory.home import data_folder
from backstory.local.ingest import ingest
from backstory.model.errors import BackstoryError
from backstory.model.scopes import Caller
from backstory.routing.router import Router
from faults import expect

PROGRAM = [sys.executable, "-P", "-m", "backstory"]


def command(*words: str | Path, status: int = 0) -> Any:
    """Return its JSON. Where it fails, raise what it told the person."""
    ran = CliRunner().invoke(backstory, [*map(str, words), "--json"], catch_exceptions=False)
    if ran.exit_code not in (0, status):
        raise BackstoryError(" ".join(ran.stderr.split()))
    return json.loads(ran.stdout)


def take_in_history() -> None:
    with closing(Router.open(Path(data_folder()), Caller())) as router:
        failures = ingest(router, Machine.current(), router.settings).failures
    expect(not failures, f"Transcripts were not read: {failures}")


def payload(event: str, session: str, **fields: object) -> bytes:
    return json.dumps({"hook_event_name": event, "session_id": session, "cwd": "/shop", **fields}).encode()


def hook(event: str, session: str, **fields: object) -> str:
    """Run the real program, which must pass whatever is wrong. Return what it injects."""
    given = payload(event, session, **fields)
    ran = subprocess.run([*PROGRAM, "hook", "claude-code"], input=given, capture_output=True, timeout=120)
    expect((ran.returncode, ran.stderr) == (0, b""), f"A hook failed its client: {ran}")
    return str(json.loads(ran.stdout)["hookSpecificOutput"]["additionalContext"]) if ran.stdout else ""


def eventually(condition: Callable[[], object], otherwise: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        expect(time.monotonic() < deadline, otherwise)
        time.sleep(0.02)
