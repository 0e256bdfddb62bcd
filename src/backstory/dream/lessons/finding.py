"""Which of a session's failures teach something: those cured by more than getting on with the work."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backstory.dream.commands.sightings import CANNOT_RUN
from backstory.dream.lessons.lesson import LONGEST_COMMAND, SCRIPT, Lesson
from backstory.dream.lessons.obstacles import by_hook, by_new_interface, flaky, in_sandbox
from backstory.dream.lessons.remedies import by_another_tool, from_fix
from backstory.dream.shell import is_unsafe, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import only_looks
from backstory.recall.errors_seen import STOPPED_CODES, Failure, failure_in, stable
from backstory.recall.fixes import TURNS_AFTER, TURNS_BEFORE, fix_after

_EXCEPTION = re.compile(r"\w(?:Error|Exception): \S")


def lessons_in(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Lesson]:
    """`turns` are those of one thread."""
    for at, turn in enumerate(turns):
        if turn.form != "command" or turn.exit_code in (None, *STOPPED_CODES) or went_well(turn):
            continue
        if not (failure := failure_in(turn.text, turn.output) or _not_started(turn)):
            continue
        failure = _exception_first(failure)
        before, after = turns[max(at - TURNS_BEFORE, 0) : at], turns[at + 1 : at + 1 + TURNS_AFTER]
        lesson = in_sandbox(session, turn, failure, after) or by_hook(session, turn, failure, after)
        if not lesson and not only_looks(turn.text):
            fix = fix_after(turn, failure, before, after) or by_another_tool(turn, failure, after)
            lesson = from_fix(session, fix, failure, before, after) if fix else None
            lesson = (
                lesson
                or by_new_interface(session, turn, failure, after)
                or flaky(session, turn, failure, after)
            )
        if lesson and _is_fit_to_pass_on(lesson):
            yield lesson


def _exception_first(failure: Failure) -> Failure:
    """A runner says first that something went wrong, and only then what was raised."""
    lines = sorted(failure.lines.items(), key=lambda pair: not _EXCEPTION.search(pair[1]))
    return replace(failure, lines=dict(lines))


def _not_started(run: StoredTurn) -> Failure | None:
    """`Missing script: "test"` is too plain to know an error by, but it does tell what to run instead."""
    line = CANNOT_RUN.search(run.output[-2000:])
    return Failure({stable(line[0]): line[0]}) if line and not only_looks(run.text) else None


def _is_fit_to_pass_on(lesson: Lesson) -> bool:
    advised = [lesson.passed, *lesson.cure]
    if any(len(one) > LONGEST_COMMAND for one in advised) or SCRIPT.search(lesson.failed + lesson.passed):
        return False
    if any("/tmp/" in one for one in lesson.cure):
        return False
    return not any(map(is_unsafe, [lesson.failed, *advised]))
