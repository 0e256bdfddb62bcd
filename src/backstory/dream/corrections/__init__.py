"""What the person keeps telling their agents, proposed as a rule in their own words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import select

from backstory.dream.corrections.likeness import Likeness
from backstory.dream.corrections.sayings import Saying, saying_of, sayings_in
from backstory.dream.saved import citing, notes_with, seen_again
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.history import USER
from backstory.model.notes import Note
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import sentences
from backstory.store.database import among
from backstory.store.dreams import fingerprint, refused
from backstory.store.observations import Observed, last_observed, observed
from backstory.store.schema import notes, sessions
from backstory.store.tombstones import buried

NAME = "corrections"
SESSIONS_NEEDED, IF_STANDING = 3, 2
_MOST_TERMS, _MOST_COMPARED = 6, 60
# The same long prompt in two sessions is a template, and was not typed twice.
_TEMPLATE = 300


@dataclass(frozen=True, slots=True)
class _Said:
    saying: Saying
    turn: str
    session: str
    project: str | None
    time: datetime

    def rule_id(self, project: str | None) -> str:
        return dreamed_id(NAME, project, self.turn, self.saying.text)


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    if session.parent or session.interactive is False:
        return
    for turn in turns:
        if turn.form == "prompt" and turn.speaker.lower() in (USER, "human") and turn.thread is None:
            # The copies of one prompt have one origin. A program may record all its turns at one time,
            # so there the id must be equal too.
            moment = f"{turn.time.isoformat()} {turn.source_id if turn.client == 'api' else ''}"
            origin = dreamed_id(NAME, turn.text, None if len(turn.text) > _TEMPLATE else moment)
            for saying in sayings_in(turn.text):
                data = {"saying": asdict(saying), "origin": origin}
                yield from (Observation(NAME, term, turn.id, data) for term in _keys(saying))


def _keys(saying: Saying) -> list[str]:
    return sorted([*saying.wanted, *saying.avoided], key=len)[-_MOST_TERMS:]


def propose(snapshot: Snapshot) -> Iterator[Change]:
    connection, caller = snapshot.connection, snapshot.caller
    new = _own(snapshot, observed(connection, caller, NAME, sessions=[one.key for one in snapshot.sessions]))
    terms = sorted({term for one in new for term in _keys(one.saying)})
    mine = sessions.c.owner == caller.owner
    earlier = [one for term in terms for one in last_observed(connection, caller, NAME, term, mine)]
    by_term: dict[str, list[_Said]] = defaultdict(list)
    for one in _own(snapshot, earlier):
        for term in _keys(one.saying):
            by_term[term].append(one)
    likeness = Likeness(snapshot.models)
    used: set[tuple[str, str]] = set()
    for seed in new:
        if (seed.turn, seed.saying.text) in used:
            continue
        near = [one for term in _keys(seed.saying) for one in by_term[term][-_MOST_COMPARED:]]
        free = {(one.turn, one.saying.text): one for one in near}
        group = _group(seed, [one for key, one in free.items() if key not in used], likeness)
        needed = IF_STANDING if any(one.saying.standing for one in group) else SESSIONS_NEEDED
        if len({one.session for one in group}) >= needed:
            used.update((one.turn, one.saying.text) for one in group)
            yield from _changes(snapshot, group, likeness)


def _own(snapshot: Snapshot, seen: Sequence[Observed]) -> list[_Said]:
    """Return the caller's sayings, each once and the oldest first. A colleague's are not theirs."""
    owned = select(sessions.c.key).where(sessions.c.owner == snapshot.caller.owner)
    mine = among(snapshot.connection, owned, sessions.c.key, {one.session for one in seen})
    said: dict[tuple[str, str], _Said] = {}
    for one in sorted(seen, key=lambda one: (one.time, one.turn, one.key)):
        if one.session in mine:
            saying, origin = Saying(**one.data["saying"]), one.data["origin"]
            said.setdefault(
                (origin, saying.text), _Said(saying, one.turn, one.session, one.project, one.time)
            )
    return list(said.values())


def _group(seed: _Said, near: Sequence[_Said], likeness: Likeness) -> list[_Said]:
    """Return what agrees with the seed or with one that does, since the person last said the opposite."""
    close = [one for one in near if likeness.agrees(seed.saying, one.saying)]
    wordings = list({one.saying.text: one.saying for one in close}.values())[:5]
    group = [
        one
        for one in near
        if not seed.saying.opposes(one.saying) and any(likeness.agrees(one.saying, its) for its in wordings)
    ]
    against = [one for one in near if likeness.contradicts(seed.saying, one.saying)]
    group = [
        one
        for one in group
        if not any(other.time > one.time and other.project == one.project for other in against)
    ]
    # A habit that goes one way in one project and the other way in another is not the person's own.
    if any(other.project != seed.project for other in against):
        group = [one for one in group if one.project == seed.project]
    return sorted(group, key=lambda one: (one.time, one.turn))


def _changes(snapshot: Snapshot, group: Sequence[_Said], likeness: Likeness) -> Iterator[Change]:
    projects = {one.project for one in group}
    project = group[0].project if len(projects) == 1 else None
    if _was_turned_down(snapshot, group):
        return
    best, turns = _plainest(group), [one.turn for one in group]
    count = len({one.session for one in group})
    words = {term[:5] for term in _keys(best)}
    saved = {
        note.id: note
        for shelf in projects
        for note in notes_with(snapshot, shelf, words, notes.c.kind != "task")
        if _says(note, group, likeness)
    }.values()
    if covering := [note for note in saved if note.project in (project, None)]:
        for note in covering:
            if change := seen_again(note, turns, count, "You said it again."):
                yield change
        return
    reason = f"You said this in {count} sessions" + (
        f", in {len(projects)} projects." if project is None and len(projects) > 1 else "."
    )
    yield Change(
        "add",
        group[0].rule_id(project),
        reason,
        citing(turns),
        kind="rule",
        text=best.text,
        project=project,
        layer="project" if project else "user",
        waits=True,
    )
    for note in saved:
        if note.author == "dream" and note.status == "pending":
            yield Change("archive", note.id, "It is now proposed for all projects.", version=note.version)


def _was_turned_down(snapshot: Snapshot, group: Sequence[_Said]) -> bool:
    """The rule may have been named after any of its sayings, for that project or for all."""
    ids = {one.rule_id(scope) for one in group for scope in (one.project, None)}
    refusals = refused(snapshot.connection, snapshot.caller, ids)
    return bool(
        buried(snapshot.connection, ids) or refusals & {fingerprint(Change("add", id, "")) for id in ids}
    )


def _says(note: Note, group: Sequence[_Said], likeness: Likeness) -> bool:
    if note.author == "dream" and note.kind != "rule":
        return False
    stated = [saying_of(one) for line in note.text[:2000].splitlines() for one in sentences(line)]
    return any(likeness.agrees(one.saying, other) for one in group[:5] for other in stated)


def _plainest(group: Sequence[_Said]) -> Saying:
    """Return the wording with most of what the others say, and least of its own."""

    def worth(saying: Saying) -> tuple[float, bool, int]:
        terms = set(saying.about)
        overlap = sum(len(terms & {*one.saying.about}) / len(terms | {*one.saying.about}) for one in group)
        return round(overlap, 6), saying.standing, -len(saying.text)

    return max((one.saying for one in group), key=worth)


STEP = Step(NAME, propose, observe)
