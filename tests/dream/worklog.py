"""Invented sessions, written a turn to a line."""

from datetime import UTC, datetime, timedelta
from itertools import count

from backstory.model.history import SessionSource, Turn
from backstory.model.results import Session, StoredTurn
from backstory.operations.recording import capture

ROOT = "/home/kim/shop"
START = datetime(2025, 3, 1, tzinfo=UTC)
_numbers = count()


def ok(command, output=""):
    return {"form": "command", "text": command, "output": output, "exit_code": 0}


def bad(command, output, code=1):
    return {"form": "command", "text": command, "output": output, "exit_code": code}


def edit(file):
    return {"form": "edit", "text": file, "files": (f"{ROOT}/{file}",)}


def reply(text):
    return {"form": "reply", "text": text}


def prompt(text, **more):
    return {"form": "prompt", "speaker": "user", "text": text, **more}


def _turns(lines, number):
    time = START + timedelta(hours=number)
    return [
        Turn(**{"source_id": str(at), "speaker": "assistant", "time": time + timedelta(seconds=at)} | line)
        for at, line in enumerate(lines)
    ]


def work(transport, *lines, project="shop", **source):
    """Store one session, later than all before it."""
    number = next(_numbers)
    session = SessionSource("claude-code", f"s{number}", folder=ROOT, **source)
    capture(transport.context, session=session, turns=_turns(lines, number), project=project)


def unstored(*lines, client="claude-code"):
    """Return a session and its turns, as a step is given them."""
    session = Session(
        "s", "s", client, "shop", "", START, START, len(lines), ROOT, None, None, None, True, None
    )
    names = ("source_id", "form", "speaker", "text", "time", "thread", "branch", "model", "files", "output")
    return session, [
        StoredTurn(
            **{name: getattr(turn, name) for name in (*names, "exit_code", "todos")},
            id=turn.source_id,
            session="s",
            client=client,
            project="shop",
        )
        for turn in _turns(lines, 0)
    ]


def commit(*paragraphs):
    message = "\n\n".join(paragraphs)
    return ok(f"git commit -m \"$(cat <<'EOF'\n{message}\nEOF\n)\"")
