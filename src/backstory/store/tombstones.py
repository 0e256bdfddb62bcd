"""The keys, without text, of what was forgotten.

Besides an item's own key there are *marks*: that a session's title is gone, and that all which a project or
an owner did before the tombstone's time is gone, whether it had been read or not.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, select

from backstory.model.ids import derived_id
from backstory.model.projects import Aliases, Place, by_strength
from backstory.store import history, projects
from backstory.store.database import each_in, in_chunks, next_revision
from backstory.store.schema import notes, tombstones
from backstory.store.schema.access import private_tombstones
from backstory.store.upserts import upsert

MARK = "m-"
_DAY = timedelta(days=1)
_ANY = select(tombstones.c.key).limit(1)


def bury(connection: Connection, stones: Mapping[str, datetime]) -> None:
    """Of two times for one key, the later stands."""
    new = upsert(connection, tombstones)
    later = new.on_conflict_do_update(
        ["key"], set_={"time": new.excluded.time}, where=tombstones.c.time < new.excluded.time
    )
    if stones:
        connection.execute(later, [{"key": key, "time": time} for key, time in stones.items()])
        next_revision(connection)


def keep_private(connection: Connection, stones: Mapping[str, str]) -> None:
    """Hide each tombstone from those who cannot see its note: it may be a hash of that note's words."""
    private = select(notes.c.key, notes.c.owner, notes.c.agent, notes.c.audience)
    scopes = {
        row.key: row._asdict()
        for which in each_in(notes.c.key, set(stones.values()))
        for row in connection.execute(private.where(which, notes.c.audience != "store"))
    }
    if rows := [scopes[note] | {"key": stone} for stone, note in stones.items() if note in scopes]:
        connection.execute(upsert(connection, private_tombstones).on_conflict_do_nothing(), rows)


def _has_any(connection: Connection) -> bool:
    """Most stores have none, and an ingest asks about every turn."""
    return connection.scalar(_ANY) is not None


def buried(connection: Connection, keys: Iterable[str]) -> dict[str, datetime]:
    return {
        key: time
        for chunk in in_chunks(list(keys))
        for key, time in connection.execute(select(tombstones).where(tombstones.c.key.in_(chunk)))
    }


def title_mark(session_key: str) -> str:
    return derived_id(MARK, "title", session_key)


def everything_mark(owner: str) -> str:
    return derived_id(MARK, "everything", owner)


def marks_left(owner: str, name: str, known: Aliases) -> list[str]:
    """What stands for a forgotten project. `marks_sought` meets these by the rule in `by_strength`."""
    surest, weaker = by_strength(name, known)
    marks = [("any", *alias) for alias in surest + weaker] + [("surest", *alias) for alias in surest]
    marks += [("around", *alias) for alias in weaker if alias[0] == "folder"]
    return [derived_id(MARK, owner, *mark) for mark in marks]


def marks_sought(owner: str, name: str, known: Aliases) -> list[str]:
    """The marks that this project would have left."""
    surest, weaker = by_strength(name, known)
    marks = [("any", *alias) for alias in surest] + [("surest", *alias) for alias in weaker]
    for kind, value in surest:
        if kind == "folder":
            marks += [("around", kind, parent) for parent in projects.parents_of(value)]
    return [derived_id(MARK, owner, *mark) for mark in marks]


def horizon(connection: Connection, owner: str, wanted: str | Place | None) -> datetime | None:
    """Return the time before which nothing is captured for a project."""
    if not _has_any(connection):
        return None
    marks = [everything_mark(owner)]
    if found := projects.find_project(connection, wanted):
        marks += marks_sought(owner, found.name, projects.stored_aliases(connection, found.id))
    elif isinstance(wanted, str):
        for kind in ("name", "remote", "folder"):
            marks += marks_sought(owner, wanted, [(kind, wanted)])
    if isinstance(wanted, Place):
        marks += marks_sought(owner, wanted.name, projects.aliases_of(wanted))
    return max(buried(connection, marks).values(), default=None)


def dating(
    horizon: datetime | None, clock: Callable[[], datetime]
) -> Callable[[datetime | None], datetime | None]:
    """A horizon far ahead was set by a wrong clock, and must not keep out what is being said now."""
    if horizon is None or horizon < (now := clock()) + _DAY:
        return lambda time: time
    return lambda time: horizon if time and abs(now - time) < _DAY else time


@dataclass(frozen=True, slots=True)
class Sifted:
    new: set[str]
    """Turns that are neither stored nor forgotten."""
    untitled: set[str]
    """Sessions that held something forgotten. A client makes its titles from what was said."""
    due: set[str]
    """Tombstones to leave, since a resumed session may copy a turn that was refused."""


def sift(
    connection: Connection, arriving: Mapping[str, Mapping[str, datetime | None]], horizon: datetime | None
) -> Sifted:
    """`arriving` gives the time of each turn, by its session's key and its own."""
    keys = [key for its in arriving.values() for key in its]
    stored = history.stored_turns(connection, keys)
    sought = [*arriving, *map(title_mark, arriving), *keys] if _has_any(connection) else []
    gone = buried(connection, sought).keys()
    sifted = Sifted(set(), set(), set())
    for session, its in arriving.items():
        refused = {
            key
            for key, time in its.items()
            if key not in stored and (key in gone or session in gone or (horizon and time and time < horizon))
        }
        if refused or session in gone or title_mark(session) in gone:
            sifted.untitled.add(session)
            sifted.due.update(key for key in (*refused, title_mark(session)) if key not in gone)
        sifted.new.update(its.keys() - stored - refused)
    sifted.new.difference_update(sifted.due)
    return sifted
