"""An invented history to work on."""

import json
import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

RULE = "Invoices are numbered per tenant"
_THINGS = ("refund", "webhook", "cart", "invoice", "coupon", "ledger", "parcel", "receipt", "basket", "stock")
_DEEDS = ("Rename", "Cache", "Retry", "Validate", "Paginate", "Log")
_LONG_AGO = datetime(2025, 3, 1, tzinfo=UTC)


def sentence(rng: random.Random) -> str:
    one, other = rng.sample(_THINGS, 2)
    return f"{rng.choice(_DEEDS)} the {one} before each {other} in src/{one}_{rng.randrange(99)}.py."


def ran(id: str, command: str, output: str, *, failed: bool) -> list[list[dict[str, object]]]:
    """The agent's call of a command, and then its result."""
    return [
        [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}],
        [{"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}],
    ]


def write_transcript(session: str, said: Sequence[object], began: datetime = _LONG_AGO) -> Path:
    """In Claude Code's shape, the person and the agent speaking in turn."""
    path = Path.home() / ".claude/projects/shop" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    records = (
        {
            "type": "assistant" if number % 2 else "user",
            "uuid": f"{session}-{number}",
            "sessionId": session,
            "cwd": "/shop",
            "gitBranch": "feature/refunds",
            "timestamp": (began + timedelta(milliseconds=number)).isoformat(),
            "message": {"content": text},
        }
        for number, text in enumerate(said)
    )
    path.write_text("".join(json.dumps(record) + "\n" for record in records), encoding="utf-8")
    return path


def write_history(sessions: int = 6, turns: int = 16) -> None:
    rng = random.Random(0)
    for number in range(sessions):
        said = [" ".join(sentence(rng) for _ in range(rng.randint(1, 6))) for _ in range(turns)]
        said[2] = "No, don't use npm. Always use pnpm in this repository."
        write_transcript(f"s{number}", said, _LONG_AGO + timedelta(days=number))
