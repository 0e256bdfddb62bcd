"""Whether a session ran what it was advised to, and how that went. None is no verdict."""

import re
from collections.abc import Iterator, Sequence

from backstory.model.results import StoredTurn
from backstory.recall.command_lines import calls, does_same_job, work_of
from backstory.recall.errors_seen import STOPPED_CODES, Failure, failure_in
from backstory.recall.fixes import REPORTS_FAILURE, Fix, passes, shows
from backstory.store.history import file_name

# A warning reaches over a comma or a colon, until new advice begins.
_CLAUSE = re.compile(
    r"(?:`[^`\n]*`|[^`;:,.!?\n]|\.(?=\S)|[,:](?! (?:so |but |then )?(?:run|use|try|prefer)\b))+",
    re.IGNORECASE,
)
_CONTRAST = re.compile(
    r"\b(?:instead of|rather than|before|after|without|because|when|if|unless)\b|(?<=`) (?:and )?not\b",
    re.IGNORECASE,
)
_WARNS = re.compile(
    r"\b(?:never|not|no|\w+n['’]t|cannot|avoid|stop|fail\w*|break\w*|broke\w*|hangs?|crash\w*|errors?|needs?)\b",
    re.IGNORECASE,
)
_QUOTED = re.compile(r"`([^`]+)`")
_UNQUOTED = re.compile(r"\b(?:run|use)\b(?:.*? with)? +([^`]+)$", re.IGNORECASE)


def fix_worked(fix: Fix, failure: Failure, failed: StoredTurn, after: Sequence[StoredTurn]) -> bool | None:
    """Judge a fix that was offered for `failed`, by the commands and edits that followed."""
    tried = False
    for turn in after:
        is_retry = turn.form == "command" and (
            does_same_job(failed.text, turn.text, failed.output) or _runs(fix.passed.text, turn.text)
        )
        is_step = any(_repeats(step, turn) for step in fix.steps)
        tried = tried or is_step or (not fix.steps and fix.changed_command and _is_changed_alike(fix, turn))
        if not is_retry:
            if is_step and turn.exit_code:
                return False
        elif passes(failed, failure, turn) or passes(fix.passed, failure, turn):
            return tried or None
        elif turn.exit_code is not None and not shows(turn, failure):
            return None  # it got as far as another error, which says nothing for certain
        elif tried and turn.exit_code is not None:
            return False
    return None


def _repeats(step: StoredTurn, turn: StoredTurn) -> bool:
    if step.form == turn.form == "edit":
        return not set(map(file_name, step.files)).isdisjoint(map(file_name, turn.files))
    return step.form == turn.form == "command" and _runs(step.text, turn.text)


def _is_changed_alike(fix: Fix, turn: StoredTurn) -> bool:
    """The change may be a runner, a flag or a variable, and the command's other words may differ."""
    before, after, now = (set(one.text.split()) for one in (fix.failed, fix.passed, turn))
    return turn.form == "command" and after - before <= now and (before - after).isdisjoint(now)


def _runs(advised: str, line: str) -> bool:
    wanted, done = work_of(advised), calls(line)
    if not wanted:  # it only sets something up, as `export` does
        return advised.strip() in line
    return all(any(call.words[: len(one.words)] == one.words for call in done) for one in wanted)


def lesson_worked(lesson: str, turn: StoredTurn) -> bool | None:
    work = work_of(turn.text)
    if turn.exit_code is None or not work or not any(_follows(lesson, turn)):
        return None
    failure = failure_in(turn.text, turn.output)
    if not turn.exit_code:
        # A pipe or `|| true` hides the exit code.
        hidden = "|" in turn.text and (failure or "||" in turn.text or work[-1].filtered)
        return None if hidden or REPORTS_FAILURE.search(turn.output) else True
    # Red tests and faults in the code are no fault of the advice to run a check.
    found_faults = failure and (failure.tests or failure.asserts or (failure.sources and work[0].checks))
    # In a chain, nothing says which command failed.
    return None if found_faults or not failure or len(work) > 1 or turn.exit_code in STOPPED_CODES else False


def _follows(lesson: str, turn: StoredTurn) -> Iterator[bool]:
    """Look in each clause that advises a command, and in none that warns of one."""
    ran = [call.words for call in calls(turn.text) if not call.only_looks]
    for clause in _CLAUSE.findall(lesson):
        masked = _QUOTED.sub(lambda found: "`" * len(found[0]), clause)
        end = contrast.start() if (contrast := _CONTRAST.search(masked)) else len(clause)
        if _WARNS.search(masked[:end]):
            continue
        for command in _QUOTED.findall(clause[:end]):
            yield _runs(command, turn.text) and bool(ran)
        if found := _UNQUOTED.search(clause[:end]):
            named = tuple(found[1].split())
            yield any(len(words) > 1 and named[: len(words)] == words for words in ran)
