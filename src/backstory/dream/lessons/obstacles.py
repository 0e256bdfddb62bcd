"""What stands in the way whatever the work is: a sandbox, a commit hook, a changed library, chance."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from backstory.dream.commands.purposes import usage_of
from backstory.dream.lessons.causes import LIBRARY_CHANGE, SANDBOX, cause_in
from backstory.dream.lessons.lesson import SCRIPT, Lesson, lesson_of
from backstory.dream.shell import gist, is_unsafe, parts_of, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import calls, only_looks, work_of
from backstory.recall.errors_seen import Failure
from backstory.recall.fixes import passes

DENIED = re.compile(
    r"not permitted|permission denied|read-only file|eperm|eacces|enotfound|eai_again|could not resolve"
    r"|no such host|error connecting|could not fetch|network is unreachable|failing loading \"http",
    re.IGNORECASE,
)
_HOOK = re.compile(r"pre-commit|husky|lefthook|lint-staged|hook id", re.IGNORECASE)
_BY_CHANCE = re.compile(r"time(?:d )?out|deadlock|data race|connection reset|econnreset", re.IGNORECASE)


def in_sandbox(
    session: Session, failed: StoredTurn, failure: Failure, after: Sequence[StoredTurn]
) -> Lesson | None:
    """The transcript shows no difference between the two runs, so the agent must have named the cause."""
    error = next((line for line in failure.lines.values() if DENIED.search(line)), None)

    def gets_past(turn: StoredTurn) -> bool:
        reran = turn.text == failed.text and turn.output and not DENIED.search(turn.output)
        return bool(reran) or passes(failed, failure, turn)

    end = next((at for at, turn in enumerate(after) if error and gets_past(turn)), None)
    if error is None or end is None or not work_of(failed.text):
        return None
    said = [turn for turn in after[:end] if turn.form == "reply" and SANDBOX.search(turn.text)]
    if not said:
        return None
    cause = cause_in(said, None, SANDBOX) or cause_in(said, error)
    lesson = lesson_of(session, "sandbox", error, [failed, said[0], after[end]], (), cause)
    # What is denied is the same for every branch, object and address.
    call = work_of(failed.text)[-1]
    if len(lesson.failed) > 60 or SCRIPT.search(lesson.failed):
        short = " ".join(_leading_words(call.words))
        lesson = replace(lesson, failed=f"{short} …", passed=f"{short} …")
    denial = DENIED.findall(error)[0].lower()
    return replace(lesson, identity=f"sandbox {call.program} {denial}")


def _leading_words(words: Sequence[str]) -> Iterator[str]:
    for word in words[:3]:
        if not re.fullmatch(r"[a-z][\w:-]*", word):
            return
        yield word


def by_hook(
    session: Session, failed: StoredTurn, failure: Failure, after: Sequence[StoredTurn]
) -> Lesson | None:
    """The checks that were run between a refused commit and the one that went through."""

    def commits(turn: StoredTurn) -> bool:
        return turn.form == "command" and any(
            call.words[:2] == ("git", "commit") for call in calls(turn.text)
        )

    if not commits(failed) or not _HOOK.search(failed.output):
        return None
    end = next((at for at, turn in enumerate(after) if commits(turn) and went_well(turn)), None)
    if end is None or is_unsafe(gist(after[end].text, session)):
        return None
    checks = {
        usage.job: (usage.command, run)
        for run in after[:end]
        for part in (parts_of(run.text) if run.form == "command" and run.exit_code == 0 else ())
        if (usage := usage_of(part.text)) and usage.purpose in ("Format", "Lint", "Types")
    }
    if not checks:
        return None
    cure, runs = zip(*checks.values(), strict=True)
    error = next(iter(failure.lines.values())).partition("\\n")[0].rstrip(": ")
    lesson = lesson_of(session, "hook", error, [failed, *runs, after[end]], cure, None)
    return replace(lesson, identity="commit hook", failed="git commit", passed="git commit")


def by_new_interface(
    session: Session, failed: StoredTurn, failure: Failure, after: Sequence[StoredTurn]
) -> Lesson | None:
    """How a library has changed is worth knowing once it trips a second session. The first followed it."""
    error = next(iter(failure.lines.values()))
    end = next((at for at, turn in enumerate(after) if passes(failed, failure, turn)), None)
    if failure.asserts or not end or not any(turn.form == "edit" for turn in after[:end]):
        return None
    if cause := cause_in(after[: min(end, 8)], error, LIBRARY_CHANGE, shared=2):
        return replace(lesson_of(session, "edit", error, [failed, after[end]], (), cause), must_recur=True)
    return None


def flaky(
    session: Session, failed: StoredTurn, failure: Failure, after: Sequence[StoredTurn]
) -> Lesson | None:
    """The next thing done was the same command, with nobody stepping in."""
    acts = (
        turn
        for turn in after
        if turn.form != "reply" and not (turn.form == "command" and only_looks(turn.text))
    )
    again = next(acts, None)
    if again is None or again.text != failed.text or not passes(failed, failure, again):
        return None
    error = next(iter(failure.lines.values()))
    if not _BY_CHANCE.search(error):
        return None
    return replace(lesson_of(session, "retry", error, [failed, again], (), None), must_recur=True)
