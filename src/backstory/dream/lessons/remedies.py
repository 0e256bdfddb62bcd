"""Remedies that show in what was done: another command, a step of setting up, or an explained edit."""

import re
from collections.abc import Sequence
from dataclasses import replace
from difflib import SequenceMatcher

from backstory.dream.commands.purposes import usage_of
from backstory.dream.lessons.causes import LASTING_CAUSE, LIBRARY_CHANGE, cause_in
from backstory.dream.lessons.lesson import Lesson, lesson_of
from backstory.dream.shell import gist, parts_of, portable, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import Call, calls, only_looks, work_of
from backstory.recall.errors_seen import Failure
from backstory.recall.fixes import Fix, shows

MOST_STEPS = 3

_SETS_UP = re.compile(
    r"(?:^| )(?:(?:re)?install|add|sync|ci|get|tidy|download|vendor|restore|update|upgrade|up|start|restart"
    r"|use|generate|codegen|gen|proto\w*|migrate|deploy|seed|setup|bootstrap|init|build|rebuild|clean"
    r"|login|pull|fetch|create\w*|chmod|mkdir|export|source|unset|activate|--stop"
    r"|\w+[:.](?:migrate|generate|setup|get|create|prepare))(?: |$)"
    r"|^cp \S*(?:example|sample|template)|^rm .*(?:node_modules|cache|\.lock)|^\. "
    r"|^docker run .*-d\b|^git config |^ssh-add|--daemon|--detach"
)
# Everyday git has its own stumbles, which the state of one branch explains.
_DAILY_GIT = re.compile(
    r"git (?:add|commit|checkout|switch|stash|rebase|merge|pull|fetch|push|branch|restore)\b"
)
_OF_THE_MOMENT = re.compile(
    r"non-fast-forward|fetch first|failed to push some|would be overwritten|conflict|could not apply"
    r"|nothing to commit|no upstream|pathspec|unstaged changes|did you mean|most similar command"
    r"|no matches found|syntax ?error",
    re.IGNORECASE,
)
_NO_SUCH_PATH = re.compile(r"no such file|(?:file|directory) not found|cannot find the path", re.IGNORECASE)
_CONFIGURATION = re.compile(
    r"(?:\.(?:toml|ini|cfg|ya?ml|properties|gradle(?:\.kts)?|csproj|mod|conf)|config\.\w+|rc(?:\.\w+)?"
    r"|package\.json|pom\.xml|Dockerfile|Makefile|Gemfile|requirements\S*\.txt|\.env\S*|CMakeLists\.txt)$"
)
_RUNNERS = ({"npm", "pnpm", "yarn", "bun"}, {"pip", "pip3", "uv", "poetry"}, {"docker", "podman"})


def by_another_tool(failed: StoredTurn, failure: Failure, after: Sequence[StoredTurn]) -> Fix | None:
    """The next thing run gives the same task to a tool of the same family, or to one that the error names."""
    runs = [turn for turn in after[:8] if turn.form == "edit" or turn.form == "command"]
    later = next((turn for turn in runs if turn.form == "edit" or not only_looks(turn.text)), None)
    if later is None or later.form == "edit" or not went_well(later) or shows(later, failure):
        return None
    if failure.asserts or not (wanted := work_of(failed.text)) or not (done := work_of(later.text)):
        return None
    old, new = wanted[-1], done[-1]
    old_task, new_task = (
        [word for word in one.words[1:] if word not in ("run", "pip")] for one in (old, new)
    )
    akin = any({old.program, new.program} <= family for family in _RUNNERS)
    wrapped = new.program == f"{old.program}w" and old_task == new_task
    swapped = old.program != new.program and old_task[:1] == new_task[:1] and akin
    spaced = " ".join(old.words).replace("-", " ", 1) == " ".join(new.words)
    no_task = re.search(
        r"missing script|no rule to make|task .* not found|not found$", failed.output, re.I | re.M
    )
    if swapped or wrapped or spaced or (no_task and _same_purpose(old, new)):
        return Fix(failed, next(iter(failure.lines.values())), (), later, None, ())
    return None


def _same_purpose(*runs: Call) -> bool:
    old, new = (usage_of(" ".join(run.words)) for run in runs)
    return old is not None and new is not None and old.purpose == new.purpose


def from_fix(
    session: Session, fix: Fix, failure: Failure, before: Sequence[StoredTurn], after: Sequence[StoredTurn]
) -> Lesson | None:
    if _OF_THE_MOMENT.search(fix.error) or (failure.asserts and not fix.by_commands):
        return None
    end = after.index(fix.passed)
    talk = after[: end + 2]
    edited = list(dict.fromkeys(file for turn in after[:end] if turn.form == "edit" for file in turn.files))
    steps = [step for step in fix.steps if step.form == "command" and _setting_up(step, session)]
    cure = [part for step in steps for part in _setting_up(step, session)]
    cause = cause_in(talk, " ".join([fix.error, *cure, fix.passed.text]))
    # A package that was added for the code being written is part of that work.
    if edited and not (steps and all(_CONFIGURATION.search(file) for file in edited)):
        return _from_edit(session, fix, failure, edited, before, talk)
    failed, passed = gist(fix.failed.text, session), gist(fix.passed.text, session)
    if steps and len(cure) <= MOST_STEPS:
        lesson = lesson_of(session, "steps", fix.error, [fix.failed, *steps, fix.passed], cure, cause)
        for_new_code = any(turn.form == "edit" and _is_in(turn.files, failure.sources) for turn in before)
        return replace(lesson, must_recur=for_new_code)
    if fix.steps and all(call.formats for step in fix.steps for call in calls(step.text)):
        cure = [gist(step.text, session) for step in fix.steps]
        lesson = lesson_of(session, "steps", fix.error, [fix.failed, *fix.steps, fix.passed], cure, cause)
        return replace(lesson, must_recur=True)
    if fix.steps or not _is_a_better_way(failed, passed, fix):
        return None
    lesson = lesson_of(session, "command", fix.error, [fix.failed, fix.passed], (), cause)
    return replace(lesson, must_recur=failure.asserts and cause is None)


def _setting_up(step: StoredTurn, session: Session) -> list[str]:
    parts = parts_of(gist(step.text, session))
    if any(_SETS_UP.search(part.text) and not _DAILY_GIT.match(part.text) for part in parts):
        return [" && ".join(part.text for part in parts)]
    return []


def _is_in(files: Sequence[str], names: frozenset[str]) -> bool:
    return any(re.split(r"[/\\]", file)[-1] in names for file in files)


def _is_a_better_way(failed: str, passed: str, fix: Fix) -> bool:
    """Not a typo put right, a path spelt from elsewhere, or what the error itself said to type."""
    old, new = failed.split(), passed.split()
    lost, gained = [word for word in old if word not in new], [word for word in new if word not in old]
    if not gained or all(word in ("-v", "-vv", "-q", "-x", "-s", "--verbose") for word in gained):
        return False
    if _NO_SUCH_PATH.search(fix.error) and any(word in fix.error for word in old[1:] if word[0] != "-"):
        return False
    if len(lost) == len(gained) == 1 and _is_typo(lost[0], gained[0]):
        return False
    return not (old[0] == "git" and passed in fix.failed.output)


def _is_typo(old: str, new: str) -> bool:
    # `python3` for `python` and `./gradlew` for `gradle` are other programs, not other spellings.
    if re.fullmatch(rf"(?:\S*/|p)?{re.escape(old)}(?:[\d.]+|w)?", new) or "=" in old:
        return False
    return SequenceMatcher(None, old, new).ratio() >= 0.75


def _from_edit(
    session: Session,
    fix: Fix,
    failure: Failure,
    edited: Sequence[str],
    before: Sequence[StoredTurn],
    talk: Sequence[StoredTurn],
) -> Lesson | None:
    """Only the agent's words can tell a trap from a bug that is now gone."""
    in_hand = {file for turn in before if turn.form == "edit" for file in turn.files}
    configures = all(_CONFIGURATION.search(file) and file not in in_hand for file in edited)
    cause = cause_in(talk, fix.error, LASTING_CAUSE) or (cause_in(talk, fix.error) if configures else None)
    if cause is None or failure.asserts or len(edited) > 2:
        return None
    files = [portable(file, session) for file in edited if configures or _is_in([file], failure.sources)]
    lesson = lesson_of(session, "edit", fix.error, [fix.failed, *fix.steps, fix.passed], files, cause)
    return replace(lesson, must_recur=not configures and bool(LIBRARY_CHANGE.search(cause[0])))
