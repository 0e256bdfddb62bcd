"""Archive old detail that nobody uses. Nothing is destroyed, and `backstory restore` brings a note back."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Exists, exists, func, select

from backstory.dream.peers import in_project
from backstory.dream.step import Snapshot, Step
from backstory.model.changes import Change
from backstory.model.history import GIT
from backstory.model.jobs import RUN
from backstory.model.notes import CLOSED_STATES, Note
from backstory.recall.terms import terms_of
from backstory.store.index import frequencies
from backstory.store.notes import TASK_STATE, holds, list_notes
from backstory.store.outcomes import failing_ids
from backstory.store.projects import find_project
from backstory.store.schema import event_subjects, events, evidence, links, note_versions, notes, sessions
from backstory.store.visibility import visible

CLOSED_DAYS, FAILING_DAYS, UNUSED_DAYS = 30, 30, 180
# A note that no session could have been shown is not unused.
CHANCES = 10
MINOR_LENGTH = 600


def propose(snapshot: Snapshot) -> Iterator[Change]:
    """Only where work goes on: a project that rests is found as it was left."""
    busy = {one.project for one in snapshot.sessions} | {one.project for one in snapshot.notes}
    taken = {
        id
        for change in snapshot.proposed
        for id in (change.note, change.by, change.supersedes, *(link.target for link in change.links or ()))
    }
    for project in sorted(busy | {None} if busy else (), key=str):
        found = {note.id: (note, why) for note, why in _stale(snapshot, project) if note.id not in taken}
        # The word index knows whether any note or turn names an id.
        named = frequencies(snapshot.connection, [terms_of(id)[0] for id in found])
        for id, (note, why) in found.items():
            if terms_of(id)[0] not in named:
                yield Change("archive", id, why, version=note.version)


def _stale(snapshot: Snapshot, project: str | None) -> Iterator[tuple[Note, str]]:
    connection, caller, note = snapshot.connection, snapshot.caller, notes.c
    shelf = (in_project(snapshot, project), holds(snapshot.now), *_unprotected())

    def older_than(days: int, *conditions: ColumnElement[bool]) -> list[Note]:
        limit = snapshot.now - timedelta(days=days)
        return list_notes(
            connection, caller, *shelf, note.valid_from < limit, note.recorded < limit, *conditions
        )

    for task in older_than(CLOSED_DAYS, note.kind == "task", TASK_STATE.in_(CLOSED_STATES)):
        yield task, f"This task was closed over {CLOSED_DAYS} days ago."
    minor = (
        note.kind.in_(["fact", "lesson"]),
        note.subject.is_(None),
        func.length(note.text) <= MINOR_LENGTH,
    )
    if chance := _last_chances_began(snapshot, project):
        lately = events.c.time >= snapshot.now - timedelta(days=UNUSED_DAYS)
        used = _has_event((events.c.amount > 0) | ((events.c.kind.concat("") == "injected") & lately))
        for one in older_than(UNUSED_DAYS, *minor, note.grounds == "", note.recorded < chance, ~used):
            yield one, f"No session was shown it in {UNUSED_DAYS} days, and it is not known to have worked."
    if doubtful := older_than(FAILING_DAYS, *minor, note.standing < 0):
        failing = failing_ids(connection, caller)
        yield from (
            (one, "It keeps failing, and nobody has corrected it.") for one in doubtful if one.id in failing
        )


def _unprotected() -> list[ColumnElement[bool]]:
    """A current note that was once retired has been restored. A successor's chain leads to it."""
    version, link = note_versions.c, links.c
    persons = (version.author == "person") | (version.status != "current")
    return [
        ~exists().where(version.note_id == notes.c.id, persons),
        ~exists().where(link.target == notes.c.key, link.retracted.is_(None), link.relation == "from"),
        ~exists().where(link.note_id == notes.c.id, link.retracted.is_(None), link.relation == "supersedes"),
        ~exists().where(evidence.c.reference == notes.c.key),
    ]


def _has_event(condition: ColumnElement[bool]) -> Exists:
    return exists().where(
        event_subjects.c.key == notes.c.key, events.c.id == event_subjects.c.event_id, condition
    )


def _last_chances_began(snapshot: Snapshot, name: str | None) -> datetime | None:
    query = select(sessions.c.started).where(
        visible(sessions, snapshot.caller), sessions.c.parent.is_(None), sessions.c.client.not_in([GIT, RUN])
    )
    if project := find_project(snapshot.connection, name):
        query = query.where(sessions.c.project_id == project.id)
    began = snapshot.connection.scalars(query.order_by(sessions.c.ended.desc()).limit(CHANCES)).all()
    return min(began) if len(began) == CHANCES else None


STEP = Step("archiving", propose)
