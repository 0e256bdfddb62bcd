"""Short ways to write history in a test."""

import itertools
from pathlib import Path

from backstory.home import data_folder

_numbers = itertools.count(1)


def turn(text, *, session="s1", speaker="user", time="2026-03-02T10:00:00Z", id=None):
    return {
        "id": id or f"u{next(_numbers)}",
        "session": session,
        "time": time,
        "speaker": speaker,
        "text": text,
    }


def apart(*texts, **fields):
    """Each text in a session of its own, so that none lends its score to another."""
    return [turn(text, session=f"s{next(_numbers)}", **fields) for text in texts]


def bytes_on_disk():
    return b"".join(path.read_bytes() for path in Path(data_folder()).rglob("*") if path.is_file())
