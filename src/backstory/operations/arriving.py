"""Merge an export's records into a store. Every step can be repeated, so one that was cut off is finished."""

import base64
import hashlib
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby

import orjson
from sqlalchemy import Connection, select

from backstory.model.errors import InputError
from backstory.model.export import (
    EventRecord,
    NoteRecord,
    ProjectRecord,
    Record,
    SessionRecord,
    StateRecord,
    TombstoneRecord,
    TurnRecord,
    fields_of,
    redacted,
)
from backstory.model.history import Turn
from backstory.model.ids import SESSION
from backstory.model.merging import merged
from backstory.model.note_paths import checked_path
from backstory.model.notes import slug
from backstory.model.results import Forgotten, Merged
from backstory.operations.context import Context
from backstory.operations.export_file import DamagedError
from backstory.operations.forgetting import counted, erase, planned
from backstory.operations.recording import BATCH
from backstory.operations.upkeep import pauses
from backstory.operations.writing import index_note
from backstory.recall.errors_seen import signatures
from backstory.recall.indexing import embed_all
from backstory.recall.passages import turn_passages
from backstory.store import erasure, failures, history, index, schema, states, tombstones, transfer
from backstory.store.database import among
from backstory.store.outcomes import recount
from backstory.store.project_matching import adopt, is_known
from backstory.store.projects import Project
from backstory.store.scrubbing import scrub_files

_BATCH_CHARACTERS = 8 * 2**20


@dataclass(slots=True)
class Survey:
    """What the first reading keeps. History and events may be large, so they are read again."""

    stones: dict[str, datetime] = field(default_factory=dict)
    projects: dict[str, ProjectRecord] = field(default_factory=dict)
    notes: dict[str, NoteRecord] = field(default_factory=dict)
    states: dict[str, datetime] = field(default_factory=dict)
    """When each session's resumable state was last written."""
    counts: Counter[type[Record]] = field(default_factory=Counter)


def surveyed(records: Iterable[Record]) -> Survey:
    survey, session = Survey(), None
    for record in records:
        survey.counts[type(record)] += 1
        if isinstance(record, TombstoneRecord):
            survey.stones[record.id] = record.time
        elif isinstance(record, ProjectRecord):
            survey.projects[redacted(record.name)] = redacted(record)
        elif isinstance(record, StateRecord):
            if record.session in survey.states and record.session != next(reversed(survey.states)):
                raise DamagedError(f"is damaged: the state of {record.session} is not in one piece")
            survey.states[record.session] = max(record.time, survey.states.get(record.session, record.time))
        elif survey.states:
            raise DamagedError("is damaged: other records follow its states")
        elif isinstance(record, TurnRecord):
            if record.session != session:
                raise DamagedError(f"is damaged: the turn {record.id} does not follow its session")
        elif isinstance(record, SessionRecord | NoteRecord):
            if record.project is not None and redacted(record.project) not in survey.projects:
                raise DamagedError(f"is damaged: {record.id} is in a project that the file does not list")
            if isinstance(record, SessionRecord):
                session = record.id
            else:
                survey.notes[record.id] = _checked(redacted(record))
    return survey


def _checked(note: NoteRecord) -> NoteRecord:
    """A vault makes a file of each path."""
    try:
        for version in note.versions:
            # The id that settles a clash may take a name past the limit.
            checked_path(version.path.replace(f"-{note.id[2:]}", ""))
    except InputError:
        raise DamagedError(f"is damaged: the note {note.id} has a path that no note may have") from None
    return note


class Arrival:
    def __init__(self, context: Context, survey: Survey) -> None:
        self._context, self._store, self._caller = context, context.store, context.caller
        self._survey, self._added = survey, Counter[str]()
        self._gone, self._pared = erasure.Doomed(), False
        self._projects: dict[str, Project] = {}
        with self._store.read() as connection:
            own: dict[str, datetime] = dict(connection.execute(select(schema.tombstones)).all())
            self._hidden = transfer.hidden_keys(connection, self._caller)
        # Each side has obeyed its own tombstones. Doing so again could hit a project that has since taken
        # the name of a forgotten one.
        self._news = {key: at for key, at in _beyond(survey.stones, own).items() if key not in self._hidden}
        self._unheard = _beyond(own, survey.stones)

    def preview(self) -> Merged:
        with self._store.read() as connection:
            erased = counted(self._store, erasure.condemned_by(connection, self._caller, self._news))
        kinds = (ProjectRecord, SessionRecord, TurnRecord, NoteRecord)
        projects, sessions, turns, notes = (self._survey.counts[kind] for kind in kinds)
        return Merged(projects, sessions, turns, notes, erased=erased if erased.items else Forgotten())

    def take(self, records: Iterable[Record]) -> Merged:
        with self._store.write() as connection:
            self._erase(connection, erasure.condemned_by(connection, self._caller, self._news))
            self._take_projects(connection)
            self._take_notes(connection)
        try:
            events: list[EventRecord] = []
            for are_states, run in groupby(records, lambda record: isinstance(record, StateRecord)):
                if are_states:
                    self._take_states(record for record in run if isinstance(record, StateRecord))
                else:
                    for batch in _batches(run, events):
                        self._take_history(batch)
            with self._store.write() as connection:
                # Notes that came with the file may rest on what only this side has forgotten.
                doomed = erasure.Doomed(stones=self._unheard)
                erasure.complete(connection, self._caller, doomed)
                self._erase(connection, doomed, self._quoting_unheard())
                self._take_events(connection, events)
        finally:
            erased = Forgotten()
            if self._pared or self._gone != erasure.Doomed():
                erased = replace(counted(self._store, self._gone), scrubbed=scrub_files(self._store))
        embed_all(self._store)
        return Merged(**self._added, erased=erased)

    def _erase(self, connection: Connection, doomed: erasure.Doomed, suspects: Collection[str] = ()) -> None:
        withdrawal = planned(connection, self._caller, doomed, suspects)
        self._pared |= bool(withdrawal.pared)
        self._gone.notes |= doomed.notes
        self._gone.turns |= doomed.turns
        self._gone.sessions |= doomed.sessions
        self._gone.projects |= doomed.projects
        self._gone.derived |= doomed.derived
        self._gone.unseen |= doomed.unseen
        self._gone.untitled |= doomed.untitled
        self._gone.states |= doomed.states
        erase(connection, doomed, withdrawal, self._context.clock())

    def _quoting_unheard(self) -> list[str]:
        """The file's notes that draw on what only this side has forgotten."""
        found = []
        for note in self._survey.notes.values():
            drawn = [link.target for link in note.links if link.relation != "about"]
            signs = {*drawn, *map(tombstones.title_mark, drawn)}
            found += [note.id] if signs & self._unheard.keys() else []
        return found

    def _is_mine(self, record: SessionRecord | NoteRecord) -> bool:
        is_private = record.audience != "store" and record.owner != self._caller.owner
        return not is_private and record.id not in self._hidden

    def _horizon(self, project: str | None) -> datetime | None:
        """When this side forgot the project, if the file's side had not heard of that."""
        if project is None or not self._unheard:
            return None
        marks = tombstones.marks_sought(self._caller.owner, project, self._survey.projects[project].aliases)
        return max((self._unheard[mark] for mark in marks if mark in self._unheard), default=None)

    def _project_id(self, connection: Connection, name: str | None) -> int | None:
        if name is None:
            return None
        if name not in self._projects:
            record = self._survey.projects[name]
            self._added["projects"] += not is_known(connection, record)
            self._projects[name] = adopt(connection, record)
        return self._projects[name].id

    def _take_projects(self, connection: Connection) -> None:
        """One that may have been forgotten is made only when something in it proves to be new."""
        wiped = tombstones.everything_mark(self._caller.owner) in self._unheard
        listed = self._survey.projects
        due = [n for n, one in listed.items() if not (wiped or self._horizon(n)) or is_known(connection, one)]
        for _ in range(2):  # a later project may join two earlier ones
            self._projects.clear()
            for name in due:
                self._project_id(connection, name)

    def _take_notes(self, connection: Connection) -> None:
        stored = {note.id: note for note in transfer.note_records(connection, self._caller)}
        notes = self._survey.notes.values()
        named = [key for note in notes for key in (note.id, *(link.target for link in note.links))]
        gone = tombstones.buried(connection, named).keys()
        too_old = {
            note.id
            for note in notes
            if note.id not in stored and (end := self._horizon(note.project)) and note.versions[0].time < end
        }
        self._refuse(connection, too_old - gone)
        arriving, out_of_reach = {}, gone | too_old | self._hidden
        for note in notes:
            if self._is_mine(note) and note.id not in gone and note.id not in too_old:
                links = tuple(one for one in note.links if one.target not in out_of_reach)
                self._project_id(connection, note.project)
                project = note.project and self._projects[note.project].name
                arriving[note.id] = _in_its_folder(replace(note, project=project, links=links))
        # What arrives was redacted again, and must be compared with its like.
        here = {
            id: _in_its_folder(note if arriving.get(id, note) == note else redacted(note))
            for id, note in stored.items()
        }
        changed = [note for id, note in merged(here, arriving).items() if note != stored.get(id)]
        ids = {record.name: id for id, record in transfer.project_records(connection).items()}
        transfer.vacate_paths(connection, [note.id for note in changed])
        for note in changed:
            index_note(connection, transfer.put_note(connection, note, ids.get(note.project or "")))
            self._added["updated" if note.id in stored else "notes"] += 1

    def _refuse(self, connection: Connection, keys: Iterable[str]) -> None:
        stones = dict.fromkeys(keys, self._context.clock())
        tombstones.bury(connection, stones)
        self._unheard |= stones

    def _take_history(self, batch: list[tuple[SessionRecord, list[TurnRecord]]]) -> None:
        # Redacting and cutting are the slow parts, so they skip what is known and happen outside the lock.
        batch = [(redacted(session), turns) for session, turns in batch if self._is_mine(session)]
        with self._store.read() as connection:
            known = history.stored_turns(connection, [turn.id for _, turns in batch for turn in turns])
        fresh = {
            turn.id: Turn(**fields_of(Turn, redacted(turn), copy_id=None))
            for _, turns in batch
            for turn in turns
            if turn.id not in known
        }
        passages = {key: turn_passages(turn) for key, turn in fresh.items()}
        errors = {key: signatures(turn) for key, turn in fresh.items()}
        with self._store.write() as connection:
            stored: dict[str, int] = {}
            for session, turns in batch:
                its = {turn.id: fresh[turn.id] for turn in turns if turn.id in fresh}
                stored |= self._take_session(connection, session, its)
            index.add_passages(connection, "turn_id", {id: passages[key] for key, id in stored.items()})
            failures.add_signatures(connection, {id: errors[key] for key, id in stored.items()})
        self._added["turns"] += len(stored)

    def _take_session(
        self, connection: Connection, session: SessionRecord, turns: dict[str, Turn]
    ) -> dict[str, int]:
        horizon, title = self._horizon(session.project), tombstones.title_mark(session.id)
        times = {key: turn.time for key, turn in turns.items()}
        sifted = tombstones.sift(connection, {session.id: times}, horizon)
        self._refuse(connection, sifted.due)
        new = {key: turn for key, turn in turns.items() if key in sifted.new}
        is_stale = title in self._unheard or bool(horizon and session.started < horizon)
        is_stored = bool(among(connection, select(schema.sessions.c.id), schema.sessions.c.key, [session.id]))
        if not new and (is_stale or (sifted.untitled and not is_stored)):
            return {}
        if is_stale:
            session = replace(session, title=None, opening=None, branch=None)
        ids = transfer.put_session(connection, session, self._project_id(connection, session.project), new)
        if is_stale:
            history.summarise_again(connection, session.id)
        self._added["sessions"] += not is_stored
        return dict(zip(new, ids, strict=True))

    def _take_states(self, records: Iterable[StateRecord]) -> None:
        """Only into the caller's own sessions, and none that may hold what only this side has forgotten."""
        for key, its in groupby(records, lambda record: record.session):
            own = (schema.sessions.c.key == key, schema.sessions.c.owner == self._caller.owner)
            with self._store.write() as connection:
                id = connection.scalar(select(schema.sessions.c.id).where(*own))
                if id and tombstones.title_mark(key) not in self._unheard:
                    rows = ((one.name, one.time, base64.b64decode(one.value)) for one in its)
                    states.replace_older(connection, id, self._survey.states[key], rows)

    def _take_events(self, connection: Connection, events: list[EventRecord]) -> None:
        held = Counter(_digest(event) for event in transfer.event_records(connection, self._caller))
        subjects = {key for event in events for key in event.subjects}
        gone = self._hidden | tombstones.buried(connection, subjects).keys()
        untitled = {tombstones.title_mark(key): key for key in subjects if key.startswith(SESSION)}
        emptied = {untitled[mark] for mark in tombstones.buried(connection, untitled)}
        gone |= emptied - among(connection, select(schema.sessions.c.key), schema.sessions.c.key, emptied)
        new = []
        for event in events:
            # A brief may quote more than it names, so none is taken from a side that has not caught up.
            is_stale = bool(self._unheard) and event.kind == "injected"
            if is_stale or event.owner != self._caller.owner or not gone.isdisjoint(event.subjects):
                continue
            held[digest := _digest(event)] -= 1
            if held[digest] < 0:
                new.append(redacted(event))
        for event in self._without_switching(connection, new):
            transfer.put_event(connection, event)
            self._added["events"] += 1
        recount(connection, {key for event in new if event.kind == "outcome" for key in event.subjects})

    def _without_switching(self, connection: Connection, events: list[EventRecord]) -> list[EventRecord]:
        """Past pauses are carried, but an import neither stops nor starts capture."""
        own = pauses(connection, self._caller)
        switches = sorted((event for event in events if event.kind == "pause"), key=lambda event: event.time)
        while switches and (not own.switches or switches[-1].time >= own.switches[0].time):
            if switches[-1].details.get("paused") == own.now:
                break
            switches.pop()
        return [event for event in events if event.kind != "pause"] + switches


def _beyond(stones: dict[str, datetime], others: dict[str, datetime]) -> dict[str, datetime]:
    return {key: time for key, time in stones.items() if key not in others or others[key] < time}


def _in_its_folder(note: NoteRecord) -> NoteRecord:
    """The project may go by another name on the other side."""
    if note.project is None:
        return note
    was, now = "/".join([*note.versions[-1].path.split("/")[:2], ""]), f"projects/{slug(note.project)}/"
    versions = (
        replace(one, path=now + one.path.removeprefix(was)) if one.path.startswith(was) else one
        for one in note.versions
    )
    return replace(note, versions=tuple(versions)) if was.startswith("projects/") else note


def _batches(
    records: Iterable[Record], events: list[EventRecord]
) -> Iterator[list[tuple[SessionRecord, list[TurnRecord]]]]:
    """Yield sessions with their turns, a long session in parts, and set the events aside."""
    batch: list[tuple[SessionRecord, list[TurnRecord]]] = []
    count = size = 0
    for record in records:
        if isinstance(record, EventRecord):
            events.append(record)
        elif isinstance(record, SessionRecord | TurnRecord):
            if count >= BATCH or size >= _BATCH_CHARACTERS:
                yield batch
                batch, count, size = [(batch[-1][0], [])], 0, 0
            if isinstance(record, SessionRecord):
                batch.append((record, []))
            else:
                batch[-1][1].append(record)
                size += len(record.text) + len(record.output) + len(record.diff)
            count += 1
    yield batch


def _digest(event: EventRecord) -> bytes:
    """Of what redacting again cannot change."""
    return hashlib.blake2b(orjson.dumps(replace(event, details={})), digest_size=16).digest()
