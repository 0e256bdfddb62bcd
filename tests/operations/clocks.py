"""A store whose clock a test sets."""

from datetime import UTC, datetime

from backstory import Memory
from backstory.model.scopes import Caller


def month(number, day=1):
    return datetime(2025, number, day, tzinfo=UTC)


def at(transport, time, **caller):
    """The store as a caller finds it at that time."""
    reached = transport.acting_for(Caller(**caller))
    reached.context.clock = lambda: time
    return Memory(reached)


def texts(notes):
    return sorted(note.text for note in notes)
