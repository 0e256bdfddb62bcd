"""A store with a clock that tests move, for the steps that tidy notes."""

from datetime import UTC, datetime, timedelta
from itertools import count

from sqlalchemy import update

from backstory.model.history import SessionSource, Turn
from backstory.operations.remembering import save_note
from backstory.operations.writing import writing
from backstory.store.events import add_event
from backstory.store.schema import sessions
from tests.dream.dreaming import dream, dreamed


def release(version):
    return ["npm test", f"npm version {version}", "NPM_TAG=latest npm publish", "git push --follow-tags"]


class Shelf:
    def __init__(self, transport, *steps):
        self.transport, self.steps, self.numbers = transport, steps, count()
        self.now = datetime(2026, 3, 5, 12, tzinfo=UTC)
        transport.context.clock = self.tick

    def tick(self):
        self.now += timedelta(milliseconds=1)
        return self.now

    def wait(self, **time):
        self.now += timedelta(**time)

    def call(self, operation, caller=None, **arguments):
        transport = self.transport.acting_for(caller) if caller else self.transport
        return transport.call(operation, object, **arguments)

    def remember(self, text, author="agent", caller=None, **how):
        """Without the search for close notes that the operation ends with, which is most of its cost."""
        context = self.transport.context
        with writing(context.acting_for(caller or context.caller), author) as write:
            return save_note(write, text=text, **{"project": "shop"} | how)

    def read(self, note):
        id = note if isinstance(note, str) else note.id
        return self.call("history", id=id)[-1]

    def outcome(self, note, worked):
        self.call("outcome", id=note.id, worked=worked)

    def show(self, note):
        with self.transport.context.store.write() as connection:
            add_event(connection, self.transport.context.caller, "injected", self.now, {}, subjects=[note.id])

    def session(self, commands, project="shop"):
        """A command is a line that passed, or a line and its exit code."""
        self.wait(hours=2)
        runs = [(one, 0) if isinstance(one, str) else one for one in commands]
        turns = [
            Turn(str(n), "command", "assistant", line, self.tick(), exit_code=code)
            for n, (line, code) in enumerate(runs)
        ]
        self.call(
            "capture", session=SessionSource("codex", f"s{next(self.numbers)}"), turns=turns, project=project
        )

    def keep_sessions_private(self):
        with self.transport.context.store.write() as connection:
            connection.execute(update(sessions).values(audience="owner"))

    def dream(self):
        return dream(self.transport, *self.steps)

    def dream_only(self):
        return dreamed(self.transport, *self.steps, apply=False)

    def apply(self, dream, **how):
        return self.call("apply_dream", id=dream.id, **how)
