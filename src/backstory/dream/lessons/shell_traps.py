"""What the shell or a small tool refused. A pipe often hides the exit code, so the complaint is the sign."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from backstory.dream.lessons.lesson import Lesson
from backstory.dream.shell import is_unsafe, portable
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import shell_tokens

_UNQUOTED = re.compile(r"^(?:zsh|\(eval\))(?::\d+)?: (no matches found: (\S+))$", re.MULTILINE)
_NO_OPTION = re.compile(r"^(\w+): (?:illegal|invalid) option -- '?(\w)'?$", re.MULTILINE)
_NO_PROGRAM = re.compile(
    r"^\S*sh: (?:command not found: ([\w-]+)|([\w-]+): command not found)$", re.MULTILINE
)
_TRIES = 3


def traps_in(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Lesson]:
    runs = [turn for turn in turns if turn.form == "command"]
    for at, run in enumerate(runs):
        for later in runs[at + 1 : at + 1 + _TRIES] if ": " in run.output else ():
            if later.exit_code == 0 and (
                lesson := _quoted(run, later) or _replaced(run, later) or _dropped(run, later)
            ):
                if not is_unsafe(lesson.text) and portable(lesson.text, session) == lesson.text:
                    yield lesson
                break


def _quoted(run: StoredTurn, later: StoredTurn) -> Lesson | None:
    if not (complaint := _UNQUOTED.search(run.output)) or complaint[0] in later.output:
        return None
    pattern = complaint[2]
    for word in shell_tokens(later.text):
        if word != pattern and re.sub("[\"']", "", word) == pattern:
            program = next((stage[0] for stage in _stages(run.text) if pattern in stage), "")
            failed, passed = f"{program} {pattern}", f"{program} {word}"
            error = f"zsh: {complaint[1]}"
            return Lesson("quoting", "no matches found", error, failed, [], passed, "", [run.id, later.id])
    return None


def _replaced(run: StoredTurn, later: StoredTurn) -> Lesson | None:
    """The same input was piped to something else."""
    if not (complaint := _NO_OPTION.search(run.output)) or _NO_OPTION.search(later.output):
        return None
    fed = {tuple(source): stage for source, stage in pairwise(_stages(later.text))}
    for source, stage in pairwise(_stages(run.text)):
        if stage[0] == complaint[1] and fed.get(tuple(source), stage) != stage:
            failed, passed = " ".join(stage), " ".join(fed[tuple(source)])
            error, turns = complaint[0], [run.id, later.id]
            # Most options are seldom wanted, and their error says all there is to know.
            return Lesson("word", error, error, failed, [], passed, "", turns, must_recur=True)
    return None


def _dropped(run: StoredTurn, later: StoredTurn) -> Lesson | None:
    """A missing program that only wraps another, as `timeout` does, was left out."""
    if not (complaint := _NO_PROGRAM.search(run.output)) or _NO_PROGRAM.search(later.output):
        return None
    for stage in _stages(run.text):
        for inner in _stages(later.text) if stage[0] in complaint.groups() else ():
            if 0 < (extra := len(stage) - len(inner)) <= 3 and stage[extra:] == inner:
                error, failed = complaint[0], f"{' '.join(stage[:extra])} …"
                return Lesson(
                    "wrapper", error, error, failed, [], "", "", [run.id, later.id], must_recur=True
                )
    return None


def _stages(command: str) -> list[list[str]]:
    stages: list[list[str]] = [[]]
    for token in shell_tokens(command):
        if token in ("|", "&&", "||", ";", "\n"):
            stages.append([])
        else:
            stages[-1].append(token)
    return [stage for stage in stages if stage]
