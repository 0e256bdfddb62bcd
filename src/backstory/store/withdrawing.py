"""Take what is forgotten out of all that dreams have made of it.

A dream's note may quote many turns and notes, so it cannot wait until all its evidence is gone. It is
*withdrawn* when any of it goes: erased without a tombstone, so that what remains true is dreamed again.
If anyone else wrote in it, it stays, and loses every line that a dream wrote.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from backstory.model.ids import derived_id
from backstory.model.notes import Note
from backstory.store import dreamed, erasure, observations
from backstory.store import notes as stored
from backstory.store.database import among, counter, each_in, set_counter
from backstory.store.erasure import Doomed
from backstory.store.schema import (
    event_subjects,
    events,
    evidence,
    links,
    note_versions,
    notes,
    sessions,
    tombstones,
    turns,
)
from backstory.store.schema.dreams import change_sources, dream_changes, dreams
from backstory.store.tombstones import MARK, buried, bury, keep_private

_RUN = 3
"""A line that shares this many words in a row with a dream's is an edit of it."""
_DREAMT = notes.c.id.in_(select(note_versions.c.note_id).where(note_versions.c.author == "dream"))


@dataclass(slots=True)
class Withdrawal:
    erased: set[str] = field(default_factory=set)
    pared: dict[str, list[Note]] = field(default_factory=dict)
    """The versions that each note is left with."""


def withdrawn_mark(note: str) -> str:
    """Tells a vault that its file of the note quotes something forgotten."""
    return derived_id(MARK, "withdrawn", note)


def forgotten_notes(connection: Connection, ids: Collection[str]) -> list[str]:
    """Those with a tombstone, and those that were withdrawn and have not been dreamed again."""
    marks = {withdrawn_mark(id): id for id in ids}
    withdrawn = {marks[mark] for mark in buried(connection, marks)}
    return sorted(
        buried(connection, ids).keys()
        | withdrawn - among(connection, select(notes.c.key), notes.c.key, withdrawn)
    )


def plan(connection: Connection, doomed: Doomed, suspects: Collection[str] = ()) -> Withdrawal:
    """Add the notes that must go to a completed `doomed`. `suspects` are known to quote what is gone."""
    withdrawal, seen = Withdrawal(), set(doomed.notes)
    gone = _gone(doomed)
    found = among(connection, select(notes.c.key).where(_DREAMT), notes.c.key, suspects)
    while found := (found | _quoting(connection, gone)) - seen:
        for key in found:
            versions = stored.list_versions(connection, key)
            if left := _without_dreams(versions):
                withdrawal.pared[key] = left
            else:
                doomed.notes.add(key)
                doomed.derived.add(key)
                # One that was turned down must not be proposed afresh.
                withdrawal.erased.update([key] if versions[-1].status != "archived" else [])
        seen |= found
        gone = found
    return withdrawal


def _gone(doomed: Doomed) -> set[str]:
    return doomed.notes | doomed.turns | doomed.sessions | doomed.untitled | doomed.stones.keys()


def _quoting(connection: Connection, gone: set[str]) -> set[str]:
    citing = select(notes.c.key).join_from(evidence, notes).where(_DREAMT)
    linking = select(notes.c.key).join_from(links, notes).where(_DREAMT, links.c.relation != "about")
    return among(connection, citing, evidence.c.reference, gone) | among(
        connection, linking, links.c.target, gone
    )


def _without_dreams(versions: Sequence[Note]) -> list[Note]:
    """Each of a dream's versions says what the one before it said. Empty if nothing else is left."""
    own: set[str] = set()
    dreamt: set[tuple[str, ...]] = set()
    written: list[Note | None] = []
    for version in versions:
        if version.author == "dream":
            dreamt.update(run for line in _lines(version) if line not in own for run in _runs(line))
            written.append(None)
            continue
        own.update(line for line in _lines(version) if dreamt.isdisjoint(_runs(line)))
        text = "\n".join(line for line in version.text.splitlines() if line in own).strip()
        reasons, rejected = (
            tuple(one for one in its if one in own) for its in (version.reasons, version.rejected)
        )
        left = replace(version, text=re.sub(r"\n{3,}", "\n\n", text), reasons=reasons, rejected=rejected)
        written.append(left if text else None)
    if not (last := next(filter(None, written), None)):
        return []
    pared = []
    for version, said in zip(versions, written, strict=True):
        last = said or last
        words = {name: getattr(last, name) for name in ("text", "reasons", "rejected", "author", "subject")}
        pared.append(replace(version, **words))
    first = versions[0]
    if first.author != "dream":
        return pared
    # Its path and its subject were made of the dream's words too.
    named = {one.path for one in versions if one.author == "dream"}
    plain = f"{first.path.rpartition('/')[0]}/{first.id}.md"
    return [replace(one, subject=None, path=plain if one.path in named else one.path) for one in pared]


def _lines(note: Note) -> list[str]:
    return [*note.text.splitlines(), *note.reasons, *note.rejected]


def _runs(line: str) -> list[tuple[str, ...]]:
    words = re.findall(r"\w+", line.lower())
    return [tuple(words[at : at + _RUN]) for at in range(max(len(words) - _RUN + 1, bool(words)))]


def erase(connection: Connection, doomed: Doomed, withdrawal: Withdrawal, now: datetime) -> list[Note]:
    """In place of `erasure.erase`. Return the notes that were pared, which must be indexed again."""
    touched = withdrawal.erased | withdrawal.pared.keys()
    if touched or doomed.notes or doomed.turns or doomed.untitled or doomed.log_of:
        set_counter(connection, dreamed.FORGETTINGS, counter(connection, dreamed.FORGETTINGS) + 1)
        dreamed.dream_again(connection, _sessions_behind(connection, touched) | doomed.untitled)
        observations.drop_observations(connection, doomed.untitled)
        _drop_changes(connection, _gone(doomed) | touched)
    if doomed.log_of:
        _drop_steering(connection, doomed.log_of)
    _restore_replaced(connection, withdrawal.erased, doomed.notes, now)
    keep_private(connection, {withdrawn_mark(key): key for key in touched})
    erasure.erase(connection, doomed, now)
    for which in each_in(tombstones.c.key, withdrawal.erased):
        connection.execute(delete(tombstones).where(which))
    bury(connection, dict.fromkeys(map(withdrawn_mark, touched), now))
    _drop_briefs(connection, withdrawal.pared)
    return [_pare(connection, versions, _gone(doomed), now) for versions in withdrawal.pared.values()]


def _sessions_behind(connection: Connection, keys: set[str]) -> set[str]:
    cited = among(connection, select(evidence.c.reference).join_from(evidence, notes), notes.c.key, keys)
    linked = among(connection, select(links.c.target).join_from(links, notes), notes.c.key, keys)
    return linked | among(connection, select(sessions.c.key).join_from(turns, sessions), turns.c.key, cited)


def _drop_changes(connection: Connection, gone: set[str]) -> None:
    """Changes that were never applied may quote each other, so all of a set go with any one."""
    ids = among(connection, select(change_sources.c.change_id), change_sources.c.key, gone)
    sets = among(connection, select(dream_changes.c.dream_id), dream_changes.c.id, ids)
    for which in each_in(dream_changes.c.dream_id, sets):
        connection.execute(
            delete(dream_changes).where(which, dream_changes.c.state.not_in(["applied", "undone"]))
        )
    for which in each_in(dream_changes.c.id, ids):
        connection.execute(delete(dream_changes).where(which))


def _drop_steering(connection: Connection, owner: str) -> None:
    for id, log in connection.execute(select(dreams.c.id, dreams.c.log).where(dreams.c.owner == owner)).all():
        connection.execute(update(dreams).where(dreams.c.id == id).values(log=log | {"steering": ""}))


def _drop_briefs(connection: Connection, keys: Collection[str]) -> None:
    shown = select(events.c.id).join_from(event_subjects, events).where(events.c.kind == "injected")
    for which in each_in(events.c.id, among(connection, shown, event_subjects.c.key, keys)):
        connection.execute(delete(events).where(which))


def _restore_replaced(
    connection: Connection, withdrawn: Iterable[str], going: set[str], now: datetime
) -> None:
    """What a withdrawn note had taken the place of holds again, unless a note that stays came after."""
    chain = select(notes.c.key, links.c.target).join_from(links, notes)
    chain = chain.where(links.c.relation == stored.SUPERSEDES, links.c.retracted.is_(None))
    for key in sorted(withdrawn):
        last = key
        while last in going and (successor := connection.scalar(chain.where(links.c.target == last))):
            last = successor
        if last in going:
            for _, old in connection.execute(chain.where(notes.c.key == key)).all():
                if old not in going:
                    stored.retract_links(connection, stored.SUPERSEDES, old, now)
                    stored.revise_note(connection, old, now, status="current", valid_to=None)


def _pare(connection: Connection, versions: Sequence[Note], gone: set[str], now: datetime) -> Note:
    note, id = versions[-1], stored.row_id(connection, versions[-1].id)
    for version in versions:
        its = (note_versions.c.note_id == id, note_versions.c.version == version.version)
        connection.execute(update(note_versions).where(*its).values(stored.state_of(version)))
    cited = gone.intersection(one.reference for one in note.evidence)
    connection.execute(delete(evidence).where(evidence.c.note_id == id, evidence.c.reference.in_(cited)))
    # A new version, so that a vault writes its file again. Its status may just have been restored.
    state = {
        name: value for name, value in stored.state_of(note).items() if name not in ("status", "valid_to")
    }
    stored.revise_note(connection, note.id, now, **state)
    return note
