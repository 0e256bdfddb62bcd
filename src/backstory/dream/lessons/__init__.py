"""Lessons: an error, and what made the command pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from backstory.dream.lessons.finding import lessons_in
from backstory.dream.lessons.lesson import Lesson
from backstory.dream.lessons.shell_traps import traps_in
from backstory.dream.runs import with_runs
from backstory.dream.saved import citing, notes_with, seen_again
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.notes import Note
from backstory.model.results import Session, StoredTurn
from backstory.recall.terms import terms_of
from backstory.store.notes import find_note
from backstory.store.observations import Observed, last_observed, observed
from backstory.store.schema import notes, projects

NAME = "lessons"
_FORMS = ("prompt", "reply", "command", "edit", "compaction")


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    threads: dict[str | None, list[StoredTurn]] = defaultdict(list)
    for turn in with_runs(turns):
        if turn.form in _FORMS:
            threads[turn.thread].append(turn)
    first: dict[str, Lesson] = {}
    for thread in threads.values():
        for lesson in [*lessons_in(session, thread), *traps_in(session, thread)]:
            first.setdefault(dreamed_id(NAME, lesson.identity), lesson)
    for key, lesson in first.items():
        yield Observation(NAME, key, lesson.turns[0], asdict(lesson))


def propose(snapshot: Snapshot) -> Iterator[Change]:
    connection, caller = snapshot.connection, snapshot.caller
    new = observed(connection, caller, NAME, sessions=[session.key for session in snapshot.sessions])
    for project, key in dict.fromkeys((one.project, one.key) for one in new):
        seen = last_observed(connection, caller, NAME, key, projects.c.name == project)
        if change := _change(snapshot, project, sorted(seen, key=lambda one: (one.time, one.turn))):
            yield change


def _change(snapshot: Snapshot, project: str | None, seen: Sequence[Observed]) -> Change | None:
    lessons = [Lesson(**one.data) for one in seen]
    # The latest remedy is the likeliest to hold, but one with its cause is worth more.
    best = max(reversed(lessons), key=lambda one: (not one.must_recur, bool(one.why)))
    if best.must_recur and len(seen) < 2:
        return None
    id = dreamed_id(NAME, project, best.identity)
    turns = [turn for lesson in [best, *lessons] for turn in lesson.turns]
    if note := find_note(snapshot.connection, snapshot.caller, id):
        return seen_again(note, turns, len(seen), "The same error was met and cured again.")
    if _is_saved(snapshot, project, best):
        return None
    where = f" in {len(seen)} sessions" if len(seen) > 1 else ""
    return Change(
        "add",
        id,
        f"A command failed and was then made to pass{where}.",
        citing(turns),
        kind="lesson",
        text=best.text,
        project=project,
        layer="project" if project else "user",
        valid_from=seen[0].time,
    )


def _is_saved(snapshot: Snapshot, project: str | None, lesson: Lesson) -> bool:
    """Whether a note names the remedy, with the error or the command that it is for."""
    failed = set(terms_of(lesson.failed))
    cure = " ".join([*lesson.cure, lesson.passed])
    remedy = {"sandbox": "sandbox", "retry": "flaky", "edit": lesson.why}.get(lesson.remedy, cure)
    wanted, error = set(terms_of(remedy)) - failed or set(terms_of(remedy)), set(terms_of(lesson.error))

    def says_it(note: Note) -> bool:
        said = set(terms_of(note.text))
        names_error = 2 * len(error & said) > len(error)
        return 3 * len(wanted & said) >= 2 * len(wanted) and (names_error or failed <= said)

    words = re.findall(r"\w{2,}", f"{lesson.failed} {remedy}")[:20]
    return bool(words) and any(map(says_it, notes_with(snapshot, project, words, notes.c.author != "dream")))


STEP = Step(NAME, propose, observe)
