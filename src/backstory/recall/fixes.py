"""What made a failed command pass, read from the turns that followed it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from backstory.model.framing import framed
from backstory.model.results import Brief, StoredTurn
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.tokens import estimate_tokens
from backstory.recall.command_lines import calls, does_same_job, work_of
from backstory.recall.errors_seen import Failure, failure_in, stable
from backstory.recall.terms import terms_of

TURNS_BEFORE, TURNS_AFTER = 12, 40
# After more steps than this nobody can tell which of them helped.
MOST_STEPS = 6
LONGEST_BRIEF = 1600
SAME_ERROR = "failed with the same error"

REPORTS_FAILURE = re.compile(
    r"^(?:--- FAIL|FAIL|panic:|fatal:|Traceback)|\b[1-9]\d* (?:fail|error)", re.MULTILINE
)
_GIVES_CAUSE = re.compile(
    r"\b(?:because|since|caused?|due to|needs?|requires?|must|missing|instead|the (?:issue|problem|fix)|fixed"
    r"|(?:is|was|are|does|did)(?:n['’]t| not)|can['’]t|cannot|blocked|only|so)\b",
    re.IGNORECASE,
)
_ANY_WORK = frozenset(terms_of("error fail test run file fix pass check let now use"))


@dataclass(frozen=True, slots=True)
class Fix:
    failed: StoredTurn
    error: str
    steps: tuple[StoredTurn, ...]
    """The edits, and the commands that changed something."""
    passed: StoredTurn
    explanation: StoredTurn | None
    retries: tuple[StoredTurn, ...]

    @property
    def changed_command(self) -> bool:
        return _bare(self.passed.text) != _bare(self.failed.text)

    @property
    def by_commands(self) -> bool:
        return self.changed_command or any(step.form == "command" for step in self.steps)

    @property
    def turns(self) -> list[StoredTurn]:
        return [self.failed, *self.steps, self.passed, *self.retries, *filter(None, [self.explanation])]


def fix_after(
    failed: StoredTurn, failure: Failure, before: Sequence[StoredTurn], after: Sequence[StoredTurn]
) -> Fix | None:
    """Return None if the command never passed, or if how it came to pass would teach nothing."""
    end = next((at for at, turn in enumerate(after) if passes(failed, failure, turn)), None)
    if end is None:
        return None
    passed = after[end]
    retries = [turn for turn in after[:end] if turn.form == "command" and turn.exit_code]
    # Once the command got as far as another error, what followed was done about that one.
    further = next((turn for turn in retries if _got_further(failed, failure, turn)), None)
    between = after[: after.index(further) if further else end]
    steps = _steps(failed, between)
    # The account of a fix often comes straight after the pass.
    closing = [turn for turn in after[end + 1 : end + 2] if turn.form == "reply" and len(turn.text) <= 400]
    remedy = [*(step.text[-200:] for step in steps), *set(passed.text.split()) - set(failed.text.split())]
    explanation = _explanation([*between, *([] if further else closing)], failure, remedy)
    fix = Fix(failed, next(iter(failure.lines.values())), tuple(steps), passed, explanation, tuple(retries))
    if len(steps) > MOST_STEPS or not (steps or fix.changed_command or explanation):
        return None
    return None if _is_work_in_progress(fix, failure, before) else fix


def carries_over(fix: Fix, now: Failure, then: Failure, command: str) -> bool:
    """Whether a fix from another project is likely to hold here, where its files are not."""
    programs = [{call.program for call in work_of(line)} for line in (command, fix.failed.text)]
    same = now.lines.keys() == then.lines.keys() and bool(programs[0] & programs[1])
    return same and fix.by_commands and not (then.tests or then.asserts)


def still_applies(fix: Fix, now: Failure, then: Failure, command: str) -> bool:
    if fix.changed_command and not fix.steps:
        return _bare(command) != _bare(fix.passed.text)
    # One message, such as that of a null pointer, has another cause in another file.
    return fix.by_commands or not (now.sources and then.sources) or bool(now.sources & then.sources)


def passes(failed: StoredTurn, failure: Failure, turn: StoredTurn) -> bool:
    if turn.form != "command" or turn.exit_code != 0:
        return False
    if not does_same_job(failed.text, turn.text, failed.output):
        return False
    # A pipe into `tail` hides the exit code.
    hidden = "|" in turn.text and (other := failure_in(turn.text, turn.output)) and other.sources
    return not (hidden or shows(turn, failure) or REPORTS_FAILURE.search(turn.output))


def _got_further(failed: StoredTurn, failure: Failure, retry: StoredTurn) -> bool:
    return (
        bool(retry.output)
        and does_same_job(failed.text, retry.text, failed.output)
        and not shows(retry, failure)
    )


def shows(turn: StoredTurn, failure: Failure) -> bool:
    cause = next(iter(failure.lines))
    return any(
        (len(line) > 20 and line in cause) or line == cause for line in map(stable, turn.output.splitlines())
    )


def _steps(failed: StoredTurn, between: Sequence[StoredTurn]) -> list[StoredTurn]:
    # A formatter that runs after an edit is a habit, and on its own a cure.
    tidies = any(turn.form == "edit" for turn in between) and "format" not in failed.output.lower()

    def may_mend(turn: StoredTurn) -> bool:
        if turn.form != "command" or turn.exit_code or does_same_job(failed.text, turn.text, failed.output):
            return turn.form == "edit"
        found = calls(turn.text)
        sets_up = not found and not turn.text.lstrip().startswith("cd ")
        return sets_up or any(call.may_mend and not (tidies and call.formats) for call in found)

    return list({turn.text: turn for turn in between if may_mend(turn)}.values())


def _is_work_in_progress(fix: Fix, failure: Failure, before: Sequence[StoredTurn]) -> bool:
    """Code that is being written fails until it is finished, and finishing it is no remedy."""
    in_hand = {file for turn in before if turn.form == "edit" for file in turn.files}
    edited = {file for step in fix.steps if step.form == "edit" for file in step.files}
    if not edited:
        return False
    if failure.asserts:
        return bool(in_hand) or fix.explanation is None
    if any(step.form == "command" for step in fix.steps):
        return False
    # That the file which the error points into was edited is no news, unless someone said how.
    if any(re.split(r"[/\\]", file)[-1] in failure.sources for file in edited):
        return bool(edited & in_hand) or fix.explanation is None
    return edited <= in_hand and not fix.changed_command


def _explanation(turns: Sequence[StoredTurn], failure: Failure, remedy: Sequence[str]) -> StoredTurn | None:
    subject = _words(" ".join([*failure.lines, *remedy]))

    def worth(turn: StoredTurn) -> int:
        text = turn.text[:400]
        gives_cause = turn.form == "prompt" or bool(_GIVES_CAUSE.search(text))
        answers_it = turn is turns[0] and turn.form == "reply"
        return min(len(subject & _words(text)), 3) + 2 * gives_cause + answers_it

    said = [turn for turn in turns if turn.form in ("reply", "prompt") and not turn.text.startswith("{")]
    best = max(said, key=worth, default=None)
    return best if best and worth(best) >= 3 else None


def _words(text: str) -> set[str]:
    return set(terms_of(text)) - _ANY_WORK


def _bare(command: str) -> str:
    """Without what only trims the output."""
    return " ".join(re.sub(r"2>&1|\|\s*(?:head|tail)\b[^|;&]*", "", command).split())


def fix_brief(fix: Fix, *, elsewhere: bool, cap: int | None) -> Brief:
    """Say it in at most `cap` UTF-8 bytes, cutting the quotations shorter if need be."""
    room = min(cap if cap is not None else LONGEST_BRIEF * 3, LONGEST_BRIEF * 3)
    for length in (400, 240, 120, 60):
        text = framed("\n".join(_lines(fix, elsewhere, length)))
        if len(text) <= LONGEST_BRIEF and len(text.encode()) <= room:
            reasons = {fix.failed.id: SAME_ERROR}
            reasons |= {step.id: "came between the failure and the pass" for step in fix.steps}
            reasons[fix.passed.id] = "passed after that error"
            if fix.explanation:
                reasons[fix.explanation.id] = "explained it at the time"
            return Brief(text, reasons, tokens=estimate_tokens(text))
    return Brief()


def _lines(fix: Fix, elsewhere: bool, length: int) -> list[str]:
    failed, passed, short = fix.failed, fix.passed, length * 3 // 5
    where = f" in another project, {_cut(failed.project, 60)}," if elsewhere and failed.project else ""
    lines = [
        f"This error was seen{where} on {failed.time:%Y-%m-%d} ({inline(failed.client)}), and then passed.",
        f"- Failed: `{_cut(failed.text, short)}` with: {_cut(fix.error, short)} [{failed.id}]",
    ]
    for step in fix.steps:
        files = ", ".join("/".join(re.split(r"[/\\]", file)[-3:]) for file in step.files)
        did = f"Edited: {_cut(files, short)}" if step.form == "edit" else f"Ran: `{_cut(step.text, short)}`"
        lines.append(f"- {did} [{step.id}]")
    how = f"Passed as: `{_cut(passed.text, length)}`" if fix.changed_command else "Passed when run again"
    lines.append(f"- {how} [{passed.id}]")
    if said := fix.explanation:
        who = "The person" if said.form == "prompt" else "The agent"
        lines.append(f'- {who} said then: "{_cut(said.text, length)}" [{said.id}]')
    return lines


def _cut(text: str, length: int) -> str:
    text = inline(text[: length * 4])
    return text if len(text) <= length else (text[:length].rpartition(" ")[0] or text[:length]) + "…"
