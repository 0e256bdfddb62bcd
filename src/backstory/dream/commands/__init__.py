"""One note for each project: the commands that work in it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from itertools import groupby

from sqlalchemy import select

from backstory.dream.commands.choosing import Habit, habits_of
from backstory.dream.commands.purposes import Usage
from backstory.dream.commands.sightings import Sighting, sightings_in
from backstory.dream.peers import coming_notes, in_project
from backstory.dream.runs import with_runs
from backstory.dream.saved import citing, notes_with
from backstory.dream.shell import as_code
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.history import GIT
from backstory.model.jobs import RUN
from backstory.model.results import Session, StoredTurn
from backstory.store.notes import list_notes
from backstory.store.observations import observed
from backstory.store.projects import require_project
from backstory.store.schema import notes, sessions
from backstory.store.visibility import visible

NAME = "commands"
HEADING = "Commands that work in"
SESSIONS_READ = 100


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    for one in sightings_in(session, with_runs(turns)):
        yield Observation(NAME, dreamed_id(NAME, one.usage.command), one.turn, asdict(one))


def propose(snapshot: Snapshot) -> Iterator[Change]:
    new = observed(
        snapshot.connection, snapshot.caller, NAME, sessions=[one.key for one in snapshot.sessions]
    )
    for project in sorted({one.project for one in new if one.project}):
        if change := _change(snapshot, project, habits_of(_sightings(snapshot, project))):
            yield change


def _sightings(snapshot: Snapshot, project: str) -> list[list[Sighting]]:
    connection, caller = snapshot.connection, snapshot.caller
    its = sessions.c.project_id == require_project(connection, project).id
    latest = select(sessions.c.key).where(
        its, sessions.c.client.not_in([GIT, RUN]), visible(sessions, caller)
    )
    keys = list(connection.scalars(latest.order_by(sessions.c.ended.desc()).limit(SESSIONS_READ)))
    by_session: dict[str, list[Sighting]] = defaultdict(list)
    for one in sorted(observed(connection, caller, NAME, sessions=keys), key=lambda one: (one.time, one.key)):
        usage = Usage(**one.data["usage"])
        by_session[one.session].append(Sighting(usage, one.turn, one.data["passes"], one.data["gone"]))
    return list(by_session.values())


def _change(snapshot: Snapshot, project: str, habits: Sequence[Habit]) -> Change | None:
    its = (in_project(snapshot, project), notes.c.kind == "fact", notes.c.text.startswith(HEADING))
    own = list_notes(snapshot.connection, snapshot.caller, *its)
    if any(note.author != "dream" for note in own):
        return None
    note = next((one for one in own if one.status == "current"), None)
    text = _text(project, habits)
    # The first turns of a habit stay the same as it goes on, so the evidence does not grow without end.
    evidence = citing(turn for habit in habits for turn in habit.turns[:2])
    if note is None:
        if _are_saved(snapshot, project, [habit.usage.command for habit in habits]):
            return None
        # Each note that a dream retired leaves its id taken.
        id = dreamed_id(NAME, project, str(len(own)))
        reason = "These commands passed again and again."
        return Change("add", id, reason, evidence, kind="fact", text=text, project=project, layer="project")
    if not habits:
        return Change("archive", note.id, "None of its commands still works.", version=note.version)
    if text != note.text:
        return Change("edit", note.id, "The commands in use have changed.", evidence, note.version, text=text)
    return None


def _are_saved(snapshot: Snapshot, project: str, commands: Sequence[str]) -> bool:
    """A lesson of this dream or an earlier one may name them too."""
    coming = "\n".join(note.text for note in coming_notes(snapshot) if note.project == project)
    others = ((notes.c.author != "dream") | (notes.c.kind == "lesson"), notes.c.status == "current")
    return all(as_code(one) in coming or notes_with(snapshot, project, [one], *others) for one in commands)


def _text(project: str, habits: Sequence[Habit]) -> str:
    lines = [
        f"- {purpose}: {', '.join(as_code(habit.usage.command) for habit in its)}"
        for purpose, its in groupby(habits, lambda habit: habit.usage.purpose)
    ]
    return "\n".join([f"{HEADING} {project}:", "", *lines])


STEP = Step(NAME, propose, observe)
