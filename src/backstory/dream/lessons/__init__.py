"""Lessons: an error, and what made the command pass."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict

from backstory.dream.lessons import access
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
_SANDBOX = dreamed_id(NAME, "sandbox")
_CURED_AGAIN = "The same error was met and cured again."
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
        yield Observation(
            NAME, _SANDBOX if lesson.remedy == "sandbox" else key, lesson.turns[0], asdict(lesson)
        )


def propose(snapshot: Snapshot) -> Iterator[Change]:
    connection, caller = snapshot.connection, snapshot.caller
    new = observed(connection, caller, NAME, sessions=[session.key for session in snapshot.sessions])
    # What a shell or a machine refuses is so in every project.
    everywhere = {one.key for one in new if Lesson(**one.data).is_of_the_machine}
    places = ((None if one.key in everywhere else one.project, one.key) for one in new)
    for project, key in dict.fromkeys(places):
        here = () if key in everywhere else (projects.c.name == project,)
        seen = sorted(
            last_observed(connection, caller, NAME, key, *here), key=lambda one: (one.time, one.turn)
        )
        if change := (_access_change if key == _SANDBOX else _change)(snapshot, project, seen):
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
        return seen_again(note, turns, len(seen), _CURED_AGAIN)
    if _is_saved(snapshot, project, best):
        return None
    latest = seen[-1]
    # Only a note that belongs to no project needs to name one.
    place = f" in {latest.project}" if latest.project and not project else ""
    return _added(id, project, f"{best.text}\n\nSeen{place} on {latest.time:%Y-%m-%d}.", turns, seen)


def _access_change(snapshot: Snapshot, project: str | None, seen: Sequence[Observed]) -> Change | None:
    lessons = [Lesson(**one.data) for one in seen]
    if not (told := [one for one in access.listed(lessons) if not _is_saved(snapshot, project, one)]):
        return None
    id, text = dreamed_id(NAME, project, "sandbox"), access.text_of(told)
    turns = [turn for lesson in [*told, *lessons] for turn in lesson.turns]
    if not (note := find_note(snapshot.connection, snapshot.caller, id)):
        return _added(id, project, text, turns, seen)
    if text != note.text and (note.author, note.status) == ("dream", "current"):
        return Change("edit", id, "Other commands needed access.", citing(turns), note.version, text=text)
    return seen_again(note, turns, len({one.session for one in seen}), _CURED_AGAIN)


def _added(id: str, project: str | None, text: str, turns: list[str], seen: Sequence[Observed]) -> Change:
    sessions = len({one.session for one in seen})
    where = f" in {sessions} sessions" if sessions > 1 else ""
    return Change(
        "add",
        id,
        f"A command failed and was then made to pass{where}.",
        citing(turns),
        kind="lesson",
        text=text,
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
