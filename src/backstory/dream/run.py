"""One dream: observe the sessions, have each step propose, and keep the change set."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from sqlalchemy import ColumnElement, Connection, event, select

from backstory.dream.sifting import Sieve
from backstory.dream.step import Observation, Snapshot, Step
from backstory.dream.watch import CancelledError, Watch
from backstory.failures import unexpected
from backstory.home import data_folder
from backstory.model.dreams import DREAM, Dream
from backstory.model.errors import BackstoryError, ConflictError
from backstory.model.ids import NOTE, new_note_id
from backstory.model.results import Session
from backstory.model.scopes import Caller
from backstory.recall.models import Models
from backstory.settings import Settings
from backstory.settings.language_model import LanguageModel
from backstory.store import dreamed, dreams, history, observations
from backstory.store.database import CHANGES, Store, counter
from backstory.store.events import add_event
from backstory.store.schema import notes, sessions

if TYPE_CHECKING:
    from backstory.dream.language import Dreamer

_ATTEMPTS = 3
_SAVE_SECONDS = 0.5

Steps = Callable[["Dreamer | None"], Sequence[Step]]


class _ForgottenError(Exception):
    """Something was forgotten while the dream ran, and what it has read may quote that."""


@dataclass(frozen=True, slots=True)
class Choice:
    """What to dream, and how. By default, all the sessions that are new or have grown."""

    sessions: tuple[str, ...] = ()
    project_id: int | None = None
    again: bool = False
    steering: str = ""
    model: LanguageModel | None = None

    def conditions(self, connection: Connection, caller: Caller) -> list[ColumnElement[bool]]:
        # What is drawn from sessions is shared, so a private one, as an import can bring, is not read.
        found = [sessions.c.audience == "store"]
        found += [sessions.c.project_id == self.project_id] if self.project_id else []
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
        choice: Choice,
    ) -> None:
        self._store, self._caller, self._settings, self._models = store, caller, settings, models
        self._clock, self._choice, self._began = clock, choice, time.monotonic()
        model = (choice.model.model or choice.model.provider) if choice.model else None
        id = DREAM + new_note_id().removeprefix(NOTE)
        self._log = Dream(id, clock(), steering=choice.steering, model=model)
        self._dreamer: Dreamer | None = None
        self._watch = Watch(store, caller, clock, id, self._tokens)
        self._forgettings = 0
        if choice.model:
            from backstory.dream import language  # only for those who have turned it on

            self._dreamer = language.Dreamer(
                store,
                caller,
                choice.model,
                Path(data_folder()),
                steering=choice.steering,
                stopped=self._watch.cancelled.is_set,
            )

    def estimate(self) -> str | None:
        """What the language model would be asked, in a sentence. None if it would be asked nothing."""
        if self._dreamer is None:
            return None
        estimate = self._dreamer.estimate(self._chosen()[0])
        return str(estimate) if estimate.calls else None

    def dream(self, steps: Steps) -> str:
        """Return the dream's id. Whatever stops it, no note has changed."""
        with self._watch.holding():
            with self._store.write() as connection:
                dreams.add_dream(connection, self._caller, self._log)
            try:
                self._until_undisturbed(steps(self._dreamer))
            except (CancelledError, KeyboardInterrupt) as stop:
                with self._store.write() as connection:
                    self._end(connection, replace(self._log, ending="cancelled"))
                if isinstance(stop, KeyboardInterrupt):
                    raise
            except Exception as error:
                # Only our own messages are known to quote nothing that could be forgotten.
                trouble = str(error) if isinstance(error, BackstoryError) else unexpected(error)
                with self._store.write() as connection:
                    self._end(connection, replace(self._log, ending="failed", trouble=trouble))
                raise
        return self._log.id

    def _until_undisturbed(self, steps: Sequence[Step]) -> None:
        for _ in range(_ATTEMPTS):
            try:
                return self._attempt(steps)
            except _ForgottenError:
                continue
        raise ConflictError("Things kept being forgotten during the dream. Nothing was changed. Dream again.")

    def _chosen(self) -> tuple[list[Session], dict[str, int]]:
        """The oldest first, and their revisions by key."""
        with self._store.read() as connection:
            self._forgettings = counter(connection, dreamed.FORGETTINGS)
            which = self._choice.conditions(connection, self._caller)
            revisions = connection.execute(select(sessions.c.key, sessions.c.revision).where(*which)).all()
            return history.list_sessions(connection, self._caller, *which)[::-1], dict(revisions)

    def _attempt(self, steps: Sequence[Step]) -> None:
        chosen, revisions = self._chosen()
        self._log = replace(self._log, sessions=len(chosen))
        self._observe(steps, chosen)
        self._consult(chosen)
        with self._store.read() as connection:
            self._require_undisturbed(connection)
            sieve, derived = self._propose(connection, steps, chosen)
            is_whole = not (self._choice.sessions or self._choice.project_id)
            revision = counter(connection, CHANGES) if is_whole else None
        waiting = self._dreamer.waiting if self._dreamer else {}
        done = {one.key: revisions[one.key] for one in chosen if one.key not in waiting}
        reach = dreamed.Reach(done, revision, self._forgettings)
        with self._store.write() as connection:
            self._require_undisturbed(connection)
            self._watch.renew(connection)
            self._watch.reached("saving", 0, 0)
            dreams.keep_changes(connection, self._caller, self._log.id, sieve.kept, reach)
            for name, its in derived.items():
                observations.add_observations(connection, name, [*map(_row, its)])
            dreamed.postpone(connection, self._caller, waiting)
            if not sieve.kept:
                dreams.take_reach(connection, self._log.id)
                dreamed.mark_dreamed(connection, self._caller, reach)
            trouble = next(iter(waiting.values()), "")
            self._end(
                connection, replace(self._log, ending="finished", postponed=len(waiting), trouble=trouble)
            )

    def _observe(self, steps: Sequence[Step], chosen: Sequence[Session]) -> None:
        done: set[tuple[str, str]] = set()
        if not (self._choice.again or self._choice.sessions):
            with self._store.read() as connection:
                done = observations.steps_done(connection, [one.key for one in chosen])
        seen: list[tuple[Session, str, list[observations.Seen]]] = []
        saved_at = time.monotonic()
        for number, session in enumerate(chosen, 1):
            if due := {s.name: s.observe for s in steps if s.observe and (session.key, s.name) not in done}:
                with self._store.read() as connection:
                    self._require_undisturbed(connection)
                    turns = history.session_turns(connection, session.key)
                seen += [
                    (session, name, [*map(_row, observe(session, turns))]) for name, observe in due.items()
                ]
            is_last = number == len(chosen) or self._watch.cancelled.is_set()
            if seen and (is_last or time.monotonic() - saved_at > _SAVE_SECONDS):
                with self._store.write(repeatable=True) as connection:
                    self._require_undisturbed(connection)
                    for its in seen:
                        observations.keep_observations(connection, *its)
                seen, saved_at = [], time.monotonic()
            self._watch.reached("reading sessions", number, len(chosen))

    def _consult(self, chosen: Sequence[Session]) -> None:
        if self._dreamer:
            self._watch.reached("asking the model", 0, len(chosen))
            with closing(self._dreamer.read(chosen)) as readings:
                for number, _ in enumerate(readings, 1):
                    self._watch.reached("asking the model", number, len(chosen))

    def _propose(
        self, connection: Connection, steps: Sequence[Step], chosen: Sequence[Session]
    ) -> tuple[Sieve, dict[str, list[Observation]]]:
        choice, caller = self._choice, self._caller
        of_project = [notes.c.project_id == choice.project_id] if choice.project_id else []
        new = [] if choice.sessions else dreamed.undreamed_notes(connection, caller, *of_project)
        snapshot = Snapshot(
            connection, caller, self._settings, self._models, self._clock(), chosen, new, choice.steering, ()
        )
        sieve = Sieve(connection, caller)
        derived: dict[str, list[Observation]] = {step.name: [] for step in steps}
        # A step can take minutes in a first dream, and reads all the while.
        event.listen(connection, "before_execute", lambda *_: self._watch.stop_if_cancelled())
        for number, step in enumerate(steps):
            self._watch.reached(step.name, number, len(steps))
            its = replace(snapshot, proposed=sieve.changes, keep=derived[step.name].append)
            sieve.take(step.name, step.propose(its))
        return sieve, derived

    def _require_undisturbed(self, connection: Connection) -> None:
        if counter(connection, dreamed.FORGETTINGS) != self._forgettings:
            raise _ForgottenError

    def _tokens(self) -> int:
        return self._dreamer.usage.total if self._dreamer else 0

    def _end(self, connection: Connection, log: Dream) -> None:
        log = replace(log, seconds=round(time.monotonic() - self._began, 2), tokens=self._tokens())
        log = replace(log, dropped=len(self._dreamer.dropped)) if self._dreamer else log
        dreams.keep_log(connection, log)
        cost = {
            name: getattr(log, name) for name in ("id", "ending", "seconds", "sessions", "model", "tokens")
        }
        add_event(connection, self._caller, "dream", log.started, cost, amount=log.tokens)


def _row(one: Observation) -> observations.Seen:
    return one.kind, one.key, one.turn, one.data
