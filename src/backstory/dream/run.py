"""One dream: observe the sessions, have each step propose, and keep the change set."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, select

from backstory.dream.sifting import Sieve
from backstory.dream.step import Observation, Snapshot, Step
from backstory.dream.watch import CancelledError, Watch
from backstory.model.dreams import DREAM, Dream
from backstory.model.errors import BackstoryError, ConflictError
from backstory.model.ids import NOTE, new_note_id
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.recall.models import Models
from backstory.settings import Settings
from backstory.store import dreamed, dreams, history, observations
from backstory.store.database import CHANGES, Store, counter
from backstory.store.events import add_event
from backstory.store.schema import notes, sessions

_ATTEMPTS = 3
_SAVE_SECONDS = 0.5

Seen = tuple[Session, str, list[Observation]]


class _ForgottenError(Exception):
    """Something was forgotten while the dream ran, and what it has read may quote that."""


@dataclass(frozen=True, slots=True)
class Choice:
    """Which sessions to dream. By default, all that are new or have grown."""

    sessions: tuple[str, ...] = ()
    project_id: int | None = None
    again: bool = False

    def conditions(self, connection: Connection, caller: Caller) -> list[ColumnElement[bool]]:
        found = [sessions.c.project_id == self.project_id] if self.project_id else []
        if self.sessions:
            return [*found, sessions.c.key.in_(self.sessions)]
        return found if self.again else [*found, dreamed.is_undreamed(connection, caller)]


class Run:
    def __init__(
        self,
        store: Store,
        caller: Caller,
        settings: Settings,
        models: Models,
        clock: Callable[[], datetime],
        steps: Sequence[Step],
        steering: str,
    ) -> None:
        self._store, self._caller, self._settings, self._models = store, caller, settings, models
        self._clock, self._steps, self._began = clock, steps, time.monotonic()
        self._log = Dream(DREAM + new_note_id().removeprefix(NOTE), clock(), steering=steering)
        self._watch = Watch(store, caller, clock, self._log.id)
        self._forgettings = 0

    def dream(self, choice: Choice) -> str:
        """Return the dream's id. Whatever stops it, no note has changed."""
        with self._watch.holding():
            with self._store.write() as connection:
                dreams.add_dream(connection, self._caller, self._log)
            try:
                self._until_undisturbed(choice)
            except CancelledError:
                with self._store.write() as connection:
                    self._end(connection, replace(self._log, ending="cancelled"))
            except Exception as error:
                # Only our own messages are known to quote nothing that could be forgotten.
                stage = self._watch.progress.stage
                trouble = (
                    str(error) if isinstance(error, BackstoryError) else f"{type(error).__name__} in {stage}."
                )
                with self._store.write() as connection:
                    self._end(connection, replace(self._log, ending="failed", trouble=trouble))
                raise
        return self._log.id

    def _until_undisturbed(self, choice: Choice) -> None:
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(choice)
            except _ForgottenError:
                continue
        raise ConflictError(
            "Things kept being forgotten while the dream ran. Nothing was changed. Dream again."
        )

    def _attempt(self, choice: Choice) -> None:
        with self._store.read() as connection:
            self._forgettings = counter(connection, dreamed.FORGETTINGS)
            which = choice.conditions(connection, self._caller)
            chosen = history.list_sessions(connection, self._caller, *which)[::-1]
            marks = select(sessions.c.key, sessions.c.revision).where(*which)
            revisions: dict[str, int] = dict(connection.execute(marks).all())
            done = observations.steps_done(connection, revisions)
        self._log = replace(self._log, sessions=len(chosen))
        self._observe(chosen, set() if choice.again or choice.sessions else done)
        with self._store.read() as connection:
            self._require_undisturbed(connection)
            sieve = self._propose(connection, choice, chosen)
            revision = None if choice.sessions or choice.project_id else counter(connection, CHANGES)
        reach = dreamed.Reach({one.key: revisions[one.key] for one in chosen}, revision, self._forgettings)
        with self._store.write() as connection:
            self._require_undisturbed(connection)
            self._watch.renew(connection)
            self._watch.reached("saving", 0, 0)
            dreams.keep_changes(connection, self._caller, self._log.id, sieve.kept, reach)
            if not sieve.kept:
                dreams.take_reach(connection, self._log.id)
                dreamed.mark_dreamed(connection, self._caller, reach)
            self._end(connection, replace(self._log, ending="finished"))

    def _observe(self, chosen: Sequence[Session], done: set[tuple[str, str]]) -> None:
        seen: list[Seen] = []
        saved_at = time.monotonic()
        for number, session in enumerate(chosen):
            due = {s.name: s.observe for s in self._steps if s.observe and (session.key, s.name) not in done}
            if due:
                with self._store.read() as connection:
                    self._require_undisturbed(connection)
                    turns = history.session_turns(connection, session.key)
                seen += [(session, name, list(observe(session, turns))) for name, observe in due.items()]
            is_last = number + 1 == len(chosen) or self._watch.cancelled.is_set()
            if seen and (is_last or time.monotonic() - saved_at > _SAVE_SECONDS):
                self._keep(seen)
                seen, saved_at = [], time.monotonic()
            self._watch.reached("reading sessions", number + 1, len(chosen))

    def _keep(self, seen: Iterable[Seen]) -> None:
        with self._store.write(repeatable=True) as connection:
            self._require_undisturbed(connection)
            for session, step, found in seen:
                rows = ((one.kind, one.key, one.turn, one.data) for one in found)
                observations.keep_observations(connection, session, step, rows)

    def _propose(self, connection: Connection, choice: Choice, chosen: Sequence[Session]) -> Sieve:
        of_project = [notes.c.project_id == choice.project_id] if choice.project_id else []
        new = [] if choice.sessions else dreamed.undreamed_notes(connection, self._caller, *of_project)
        snapshot = Snapshot(
            connection,
            self._caller,
            self._settings,
            self._models,
            self._clock(),
            chosen,
            new,
            self._log.steering,
            (),
        )
        sieve = Sieve(connection, self._caller)
        for number, step in enumerate(self._steps):
            self._watch.reached(step.name, number, len(self._steps))
            sieve.take(step.name, step.propose(replace(snapshot, proposed=sieve.changes)))
        return sieve

    def _require_undisturbed(self, connection: Connection) -> None:
        if counter(connection, dreamed.FORGETTINGS) != self._forgettings:
            raise _ForgottenError

    def _end(self, connection: Connection, log: Dream) -> None:
        log = replace(log, seconds=round(time.monotonic() - self._began, 2))
        dreams.keep_log(connection, log)
        cost = {
            name: getattr(log, name) for name in ("id", "ending", "seconds", "sessions", "model", "tokens")
        }
        add_event(connection, self._caller, "dream", log.started, cost, amount=log.tokens)
