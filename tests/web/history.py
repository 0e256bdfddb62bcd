"""A small history with one of everything that a transcript can show."""

from datetime import UTC, datetime, timedelta

from backstory.model.diffs import kept_diff
from backstory.model.history import SessionSource, Todo, Turn
from backstory.model.results import Brief, Injection, Recorded, Session

PATCH = "diff --git a/carts.py b/carts.py\n@@ -1 +1 @@\n-TTL = 7\n+TTL = 30"
EDITED = kept_diff(
    {"/code/shop/carts.py": "@@ -1,2 +1 @@\n--- in Redis\n-STORE = <redis>\n+STORE = pg\n " + "x" * 4000}
)
CARTS = [
    {"form": "prompt", "text": "Carts vanish whenever we deploy. Where should they live?"},
    {"form": "command", "text": "pytest tests/test_carts.py", "output": "FAILED test_expiry", "exit_code": 1},
    {"form": "edit", "text": "", "files": ("/code/shop/carts.py",), "diff": EDITED},
    {"form": "command", "text": "git diff", "output": PATCH, "exit_code": 0},
    {"form": "todo", "text": "", "todos": (Todo("Move carts", "completed"), Todo("Drop Redis", "pending"))},
    {"form": "reply", "text": "Carts now live in **Postgres**.\n\n```python\ndef ttl():\n    return 30\n```"},
]


def capture(transport, id, lines, *, start=None, project="shop", client="claude-code", **source):
    """A turn a minute. Returns the session."""
    start = start or datetime.now(UTC) - timedelta(minutes=len(lines))
    turns = [
        Turn(
            str(number),
            speaker="user" if line["form"] == "prompt" else "assistant",
            **{"time": start + timedelta(minutes=number)} | line,
        )
        for number, line in enumerate(lines)
    ]
    session = SessionSource(client, id, f"/code/{project}", **source)
    transport.call("capture", Recorded, session=session, turns=turns, project=project)
    return next(one for one in transport.call("sessions", list[Session], client=client) if one.id == id)


def inject(transport, session, text, *, moment="prompt", reasons=None, tokens=12):
    """Into a session, or by its id into one that is still to be captured. Returns when that was."""
    id = session if isinstance(session, str) else session.id
    brief = Brief(text, reasons or {}, tokens=tokens)
    transport.call("mark_injected", type(None), client="claude-code", session=id, moment=moment, brief=brief)
    return transport.call("last", list[Injection])[0].time


def steps(count):
    """A prompt, and then nine reads, over and over."""
    return [
        {"form": "read", "text": "", "files": (f"f{n}.py",)}
        if n % 10
        else {"form": "prompt", "text": f"Step {n}"}
        for n in range(count)
    ]
