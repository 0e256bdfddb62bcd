"""Join two machines' notes. Each rule gives the same result whichever side imports, so the two converge."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Any

from backstory.model.export import Link, NoteRecord, Version
from backstory.model.note_paths import folded

Notes = dict[str, NoteRecord]
_Write = tuple[datetime, str, int]
_TICK = timedelta(microseconds=1)
_SUPERSEDES = "supersedes"


def merged(here: Mapping[str, NoteRecord], arriving: Mapping[str, NoteRecord]) -> Notes:
    notes = {**here, **arriving}
    for id in here.keys() & arriving.keys():
        notes[id] = here[id] if here[id] == arriving[id] else _joined(here[id], arriving[id])
    _settle_rivals(notes, _claims(here.values()), _claims(arriving.values()))
    _settle_cycles(notes)
    _settle_statuses(notes)
    _settle_paths(notes)
    return notes


def in_order(links: Iterable[Link]) -> tuple[Link, ...]:
    return tuple(sorted(links, key=lambda link: (link.recorded, link.relation, link.target)))


def _joined(mine: NoteRecord, theirs: NoteRecord) -> NoteRecord:
    own, other = _writes(mine), _writes(theirs)
    if own.keys() == other.keys():
        order = min(list(own), list(other))
    elif own.keys() > other.keys() or own.keys() < other.keys():
        # One side went on from the other, so its order holds whatever the clocks say.
        order = list(own if len(own) > len(other) else other)
    else:
        order = list(dict.fromkeys(heapq.merge(own, other)))
    earlier, later = (theirs, mine) if order[-1] in own else (mine, theirs)
    links: dict[Link, Link] = {}
    for link in (*mine.links, *theirs.links):
        made = replace(link, retracted=None)
        links[made] = _retracted(links.get(made, link), link.retracted)
    cited = {(one.kind, one.reference): one for one in (*earlier.evidence, *later.evidence)}
    writes = other | own
    return replace(
        later,
        versions=tuple(writes[write] for write in order),
        links=in_order(links.values()),
        evidence=tuple(cited[key] for key in sorted(cited)),
    )


def _writes(note: NoteRecord) -> dict[_Write, Version]:
    """Versions by what they say, since each machine numbers them, and names their project, by itself."""
    seen: Counter[str] = Counter()
    writes = {}
    for version in note.versions:
        top, *rest = version.path.split("/")
        said = repr(replace(version, path="/".join([top, *rest[top == "projects" :]])))
        seen[said] += 1
        writes[version.time, said, seen[said]] = version
    return writes


def _retracted(link: Link, time: datetime | None) -> Link:
    return replace(link, retracted=min(filter(None, (link.retracted, time)), default=None))


def _claims(notes: Iterable[NoteRecord]) -> dict[str, set[tuple[str, Link]]]:
    """For each note, those that supersede it or once did."""
    claims = defaultdict(set)
    for note in notes:
        for link in note.links:
            if link.relation == _SUPERSEDES:
                claims[link.target].add((note.id, link))
    return claims


def _successors(notes: Notes) -> dict[str, tuple[str, Link]]:
    claims = _claims(notes.values()).items()
    return {id: claim for id, its in claims for claim in its if not claim[1].retracted and id in notes}


def _retract(notes: Notes, id: str, link: Link, time: datetime) -> None:
    links = tuple(_retracted(one, time) if one == link else one for one in notes[id].links)
    notes[id] = replace(notes[id], links=links)


def _revise(notes: Notes, id: str, **changes: Any) -> None:
    """The time comes from the note and not from a clock, so both machines write the very same version."""
    versions = notes[id].versions
    new = replace(versions[-1], time=max(one.time for one in versions) + _TICK, **changes)
    notes[id] = replace(notes[id], versions=(*versions, new))


def _settle_rivals(notes: Notes, *sides: Mapping[str, set[tuple[str, Link]]]) -> None:
    """Of two notes that supersede one, the later does. The other stays as it is."""
    for target, claims in _claims(notes.values()).items():
        if all(claims != side.get(target) for side in sides):
            ranked = sorted(claims, key=lambda claim: (claim[1].recorded, not claim[1].retracted, claim[0]))
            for (id, link), (_, following) in pairwise(ranked):
                _retract(notes, id, link, following.recorded)


def _settle_cycles(notes: Notes) -> None:
    """The oldest link of a cycle gives way, and the note that it had retired is current again."""
    successors, seen = _successors(notes), set()
    for id in sorted(successors):
        chain = []
        while id in successors and id not in seen:
            seen.add(id)
            chain.append(id)
            id = successors[id][0]
        if id in chain:
            cycle = sorted(chain[chain.index(id) :], key=lambda one: (successors[one][1].recorded, one))
            _retract(notes, *successors[cycle[0]], successors[cycle[-1]][1].recorded)
            _revise(notes, cycle[0], status="current", valid_to=None)


def _settle_statuses(notes: Notes) -> None:
    """An edit on one machine does not undo a supersede on the other."""
    for id, (successor, link) in _successors(notes).items():
        if (last := notes[id].versions[-1]).status != "superseded":
            start = notes[successor].versions[-1].valid_from
            end = start if start >= last.valid_from else link.recorded
            _revise(notes, id, status="superseded", valid_to=end)


def _settle_paths(notes: Notes) -> None:
    """The older note keeps a path, and the other adds its id to it."""
    taken = set()
    for note in sorted(notes.values(), key=lambda one: (one.versions[0].time, one.id)):
        path = note.versions[-1].path
        while (note.owner, folded(path)) in taken:
            path = f"{path[:-3]}-{note.id[2:]}.md"
        if path != note.versions[-1].path:
            _revise(notes, note.id, path=path)
        taken.add((note.owner, folded(path)))
