"""Several stores that share a clock which moves only when it is read or told to."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from backstory.model.scopes import Caller
from tests.turns import every_row


class Clock:
    def __init__(self, step):
        self.now, self.step = datetime(2026, 6, 1, tzinfo=UTC), step

    def __call__(self):
        self.now += self.step
        return self.now


class Machine:
    """Any operation is a method."""

    def __init__(self, folder, transport):
        self.folder, self.transport, self.store = folder, transport, transport.context.store

    def __getattr__(self, operation):
        return lambda **arguments: self.transport.call(operation, object, **arguments)

    def acting(self, **caller):
        return Machine(self.folder, self.transport.acting_for(Caller(**caller)))

    def exported(self, name="memory.jsonl"):
        return self.export(path=str(self.folder.with_name(f"{self.folder.name}-{name}"))).path

    def takes(self, other):
        return self.import_export(path=other.exported())

    def listing(self):
        notes = self.notes(retired=True)
        return self.sessions(), notes, [self.history(id=note.id) for note in notes]

    def texts(self, **asked):
        return sorted(note.text for note in self.notes(**asked))

    def bytes(self):
        """All that the folder's files hold, and of a store in PostgreSQL every row of every table."""
        files = b"".join(path.read_bytes() for path in self.folder.rglob("*") if path.is_file())
        return (files + (b"" if self.store.file else every_row(self.store))).lower()


class Machines:
    def __init__(self, folder, backend, empty_store, step=timedelta(seconds=1)):
        self._empty_store = empty_store
        self.folder, self.backend, self.clock, self._numbers = folder, backend, Clock(step), count()

    def new(self):
        folder = self.folder / f"machine-{next(self._numbers)}"
        self.backend.place(folder, self._empty_store)
        transport = self.backend.open(folder, models="none")
        transport.context.clock = self.clock
        return Machine(folder, transport)


@pytest.fixture
def machines(tmp_path, backend, empty_store):
    return Machines(tmp_path, backend, empty_store)
