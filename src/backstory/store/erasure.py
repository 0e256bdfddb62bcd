"""The only code that destroys anything. What is to go is listed first, to be shown and counted."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, delete, select

from backstory.model.scopes import Caller
from backstory.store import history, states
from backstory.store.database import among, each_in
from backstory.store.index import remove_passages
from backstory.store.notes import SUPERSEDES, add_link
from backstory.store.owners import written_by
from backstory.store.projects import stored_aliases
from backstory.store.schema import (
    event_subjects,
    events,
    evidence,
    links,
    note_versions,
    notes,
    passages,
    projects,
    sessions,
    turns,
)
from backstory.store.schema.code import surveys
from backstory.store.tombstones import buried, bury, everything_mark, keep_private, marks_sought, title_mark
from backstory.store.visibility import visible


@dataclass(slots=True)
class Doomed:
    """Keys, and for projects row ids. `complete` adds what must go with them."""

    notes: set[str] = field(default_factory=set)
    turns: set[str] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    projects: set[int] = field(default_factory=set)
    """These go if nothing is left in them."""
    stones: dict[str, datetime] = field(default_factory=dict)
    """Tombstones to leave besides those of the notes and turns. A session with one takes no more turns."""
    untitled: set[str] = field(default_factory=set)
    """Sessions whose title may quote what goes."""
    derived: set[str] = field(default_factory=set)
    """Those of the notes that go because all their evidence does."""
    log_of: str | None = None
    """The owner whose whole log of briefs goes, since a brief names its project whatever it quotes."""
    maps: set[int] = field(default_factory=set)
    """The caller's code maps of the projects, which go even where others keep a project alive."""
    unseen: set[str] = field(default_factory=set)
    """Those of the notes that the caller must not hear of."""
    states: set[str] = field(default_factory=set)
    """Sessions whose resumable state goes. It is opaque, so it goes whole with any one of their turns."""


def condemned_by(connection: Connection, caller: Caller, stones: dict[str, datetime]) -> Doomed:
    """List what another store's tombstones erase here. Its `--everything` reaches only what it had held."""
    doomed = Doomed(stones=dict(stones))
    if not stones:
        return doomed
    doomed.notes, doomed.turns, doomed.sessions = (
        among(connection, select(table.c.key), table.c.key, stones) for table in (notes, turns, sessions)
    )
    doomed.untitled = {
        key for key in connection.scalars(select(sessions.c.key)).all() if title_mark(key) in stones
    }
    for id, name in connection.execute(select(projects)).all():
        marks = marks_sought(caller.owner, name, stored_aliases(connection, id))
        if horizon := max((stones[mark] for mark in marks if mark in stones), default=None):
            its_notes, its = (
                (table.c.project_id == id, table.c.owner == caller.owner) for table in (notes, sessions)
            )
            old_notes = select(notes.c.key).join(note_versions).where(note_versions.c.recorded < horizon)
            old_turns = select(turns.c.key).join(sessions).where(turns.c.time < horizon)
            old_sessions = select(sessions.c.key).where(sessions.c.started < horizon)
            doomed.notes.update(connection.scalars(old_notes.where(*its_notes)))
            doomed.turns.update(connection.scalars(old_turns.where(*its)))
            doomed.untitled.update(connection.scalars(old_sessions.where(*its)))
            doomed.projects.add(id)
            doomed.log_of = caller.owner
    if everything_mark(caller.owner) in stones:
        for table, keys in ((sessions, doomed.untitled), (notes, doomed.notes)):
            doomed.projects |= among(connection, select(table.c.project_id), table.c.key, keys) - {None}
        doomed.log_of = caller.owner
    complete(connection, caller, doomed)
    return doomed


def complete(connection: Connection, caller: Caller, doomed: Doomed) -> None:
    of_sessions = select(turns.c.key).join_from(turns, sessions)
    doomed.turns |= among(connection, of_sessions, sessions.c.key, doomed.sessions)
    holding = select(sessions.c.key).join_from(turns, sessions).distinct()
    doomed.untitled |= doomed.sessions | among(connection, holding, turns.c.key, doomed.turns)
    for key in doomed.untitled - doomed.sessions:
        if doomed.turns.issuperset(connection.scalars(of_sessions.where(sessions.c.key == key)).all()):
            doomed.sessions.add(key)
    resumable = select(sessions.c.key).where(states.has_state())
    doomed.states |= among(connection, resumable, sessions.c.key, doomed.untitled)
    gone = doomed.notes | doomed.turns | doomed.sessions | doomed.stones.keys()
    erasable = _erasable(connection, caller, doomed)
    while found := _resting_on(connection, gone, erasable) - doomed.notes:
        doomed.derived |= found
        doomed.notes |= found
        gone |= found
    own = surveys.c.owner == caller.owner
    doomed.maps |= among(connection, select(surveys.c.id).where(own), surveys.c.project_id, doomed.projects)
    mapped = select(surveys.c.project_id).where(~own)
    doomed.projects -= among(connection, mapped, surveys.c.project_id, doomed.projects)
    for table, keys in ((notes, doomed.notes), (sessions, doomed.sessions)):
        for which in each_in(table.c.project_id, doomed.projects):
            members = connection.execute(select(table.c.key, table.c.project_id).where(which)).all()
            doomed.projects -= {project for key, project in members if key not in keys}


def _erasable(connection: Connection, caller: Caller, doomed: Doomed) -> ColumnElement[bool]:
    """The notes that go with their evidence. Citing a person must not let them erase the note."""
    if caller.is_agent:
        return written_by(notes, caller)
    owners = among(connection, select(notes.c.owner), notes.c.key, doomed.notes)
    owners |= among(connection, select(sessions.c.owner), sessions.c.key, doomed.untitled)
    return written_by(notes, caller) | (notes.c.owner.in_(owners) & visible(notes, caller))


def _resting_on(connection: Connection, gone: set[str], erasable: ColumnElement[bool]) -> set[str]:
    """Return the notes whose evidence is all in `gone`, or was forgotten before."""
    citing = among(connection, select(evidence.c.note_id), evidence.c.reference, gone)
    left: dict[str, set[str]] = defaultdict(set)
    for which in each_in(notes.c.id, citing):
        cited = select(notes.c.key, evidence.c.reference).join_from(evidence, notes).where(which, erasable)
        for key, reference in connection.execute(cited):
            left[key] |= {reference} - gone
    earlier = buried(connection, set().union(*left.values()))
    return {key for key, references in left.items() if references <= earlier.keys()}


def erase(connection: Connection, doomed: Doomed, now: datetime) -> None:
    """Erase what `complete` listed."""
    keys = doomed.notes | doomed.turns
    bury(connection, dict.fromkeys([*keys, *map(title_mark, doomed.untitled)], now) | doomed.stones)
    keep_private(connection, {key: key for key in doomed.notes})
    _erase_events(connection, keys | doomed.sessions, doomed.untitled)
    for key in sorted(doomed.notes):
        _close_the_chain(connection, key)
    for table, column, its in (
        (notes, passages.c.note_id, doomed.notes),
        (turns, passages.c.turn_id, doomed.turns),
    ):
        for which in each_in(table.c.key, its):
            remove_passages(connection, column.in_(select(table.c.id).where(which)))
            connection.execute(delete(table).where(which))
    states.remove_all(connection, doomed.states)
    for which in each_in(sessions.c.key, doomed.sessions):
        connection.execute(delete(sessions).where(which))
    for key in doomed.untitled - doomed.sessions:
        history.summarise_again(connection, key)
    connection.execute(delete(surveys).where(surveys.c.id.in_(doomed.maps)))
    connection.execute(delete(projects).where(projects.c.id.in_(doomed.projects)))
    if doomed.log_of:
        connection.execute(delete(events).where(events.c.owner == doomed.log_of, events.c.kind == "injected"))


def _close_the_chain(connection: Connection, key: str) -> None:
    """What the note replaced stays retired, and leads to the note's own successor."""
    standing = select(links).where(links.c.relation == SUPERSEDES, links.c.retracted.is_(None))
    if successor := connection.execute(standing.where(links.c.target == key)).first():
        for link in connection.execute(standing.join(notes).where(notes.c.key == key)).all():
            add_link(
                connection, successor.note_id, SUPERSEDES, link.target, max(link.recorded, successor.recorded)
            )
    connection.execute(delete(links).where(links.c.target == key))
    connection.execute(delete(links).where(links.c.note_id.in_(select(notes.c.id).where(notes.c.key == key))))


def _erase_events(connection: Connection, keys: set[str], session_keys: set[str]) -> None:
    """Briefs quote a session's title and digest, and the reasons for a suggestion quote its prompt."""
    about = select(events.c.id).join_from(event_subjects, events)
    shown = events.c.kind == "injected"
    # Two owners, or two roles, may give their sessions one name.
    its = (events.c.session == sessions.c.source_id) & (events.c.owner == sessions.c.owner)
    role = events.c.details["role"].as_string()
    told = select(events.c.id).join_from(sessions, events, its)
    told = told.where(shown, role.is_(None) | (role == sessions.c.agent))
    ids = among(connection, about, event_subjects.c.key, keys)
    ids |= among(connection, about.where(shown), event_subjects.c.key, session_keys)
    ids |= among(connection, told, sessions.c.key, session_keys)
    for which in each_in(events.c.id, ids):
        connection.execute(delete(events).where(which))
