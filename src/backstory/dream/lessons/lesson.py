"""One lesson, and how its note reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backstory.dream.shell import as_code, gist, portable
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import clipped
from backstory.recall.errors_seen import stable

Remedy = Literal["command", "steps", "sandbox", "edit", "hook", "retry", "quoting", "word", "wrapper"]

LONGEST_ERROR, LONGEST_COMMAND = 220, 160
# A command that holds a program of its own cannot be quoted in a line.
SCRIPT = re.compile(r"<<|\$_|(?:python[\d.]*|node|ruby) -[ce] ")


@dataclass(frozen=True, slots=True)
class Lesson:
    remedy: Remedy
    identity: str
    """The same wherever this error is met again."""
    error: str
    failed: str
    cure: list[str]
    """The commands to run first, the files that were edited, or the words that took the place of `failed`."""
    passed: str
    why: str
    turns: list[str]
    must_recur: bool = False
    """Seen in one session only, it is taken for a one-off."""

    @property
    def is_of_the_machine(self) -> bool:
        return self.remedy in ("quoting", "word", "wrapper")

    @property
    def text(self) -> str:
        error = as_code(clipped(self.error, LONGEST_ERROR))
        failed, passed = (as_code(clipped(one, LONGEST_COMMAND)) for one in (self.failed, self.passed))
        cure = ", ".join(map(as_code, self.cure))
        then = "it passed" if self.passed == self.failed else f"{passed} passed"
        advice = {
            "command": f"Use {passed}, which passed.",
            "steps": f"Run {cure} first: after that, {then}.",
            "sandbox": "The agent lacked access, as in a sandbox. Ask for it: with that the error was gone.",
            "edit": f"After a change to {cure or 'the code'}, {then}.",
            "hook": f"A hook checks each commit. Get {cure} clean first: after that, it passed.",
            "retry": "It is flaky: in several sessions it passed when run again, with no change between.",
            "quoting": f"The shell expands an unquoted pattern itself. Quote it: {passed} worked.",
            "word": f"The version that is installed does not have it: {passed} worked instead.",
            "wrapper": "It is not installed, so run the command without it.",
        }[self.remedy]
        why = f"\n\nThe agent said: “{self.why}”" if self.why else ""
        return f"{failed} failed with {error}. {advice}{why}"


def lesson_of(
    session: Session,
    remedy: Remedy,
    error: str,
    turns: Sequence[StoredTurn],
    cure: Sequence[str],
    cause: tuple[str, StoredTurn] | None,
) -> Lesson:
    """`turns` run from the failure to the pass."""
    error = " ".join(portable(error, session).removeprefix("E  ").split())
    failed, passed = gist(turns[0].text, session), gist(turns[-1].text, session)
    ids = dict.fromkeys(turn.id for turn in [*turns, *(cause[1:] if cause else ())])
    why = portable(cause[0], session) if cause else ""
    return Lesson(remedy, stable(error), error, failed, list(cure), passed, why, list(ids))
