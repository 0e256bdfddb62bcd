"""One note for all that a project's commands were denied in a sandbox."""

import re
from collections.abc import Sequence

from backstory.dream.lessons.lesson import Lesson
from backstory.dream.lessons.obstacles import DENIED
from backstory.dream.shell import as_code
from backstory.recall.briefs.prose import clipped

# Each cites up to four turns, and all of them must fit in the evidence.
MOST_LISTED = 7
_LONGEST_DENIAL = 120
_HEADING = (
    "These commands need access that the agent's sandbox denies. Ask for it: with that each error was gone."
)


def listed(lessons: Sequence[Lesson]) -> list[Lesson]:
    """The first sighting of each denial, so that seeing one again changes no line."""
    first: dict[str, Lesson] = {}
    for lesson in lessons:
        first.setdefault(lesson.identity, lesson)
    return list(first.values())[-MOST_LISTED:]


def text_of(lessons: Sequence[Lesson]) -> str:
    if len(lessons) == 1:
        return lessons[0].text
    lines = (f"- {as_code(one.failed)}: {as_code(_denial(one.error))}" for one in lessons)
    return "\n".join([_HEADING, "", *lines])


def _denial(error: str) -> str:
    """Tools put what they were doing first, so a long error loses its first clauses."""
    denied = found.start() if (found := DENIED.search(error)) else 0
    starts = [0, *(colon.end() for colon in re.finditer(": ", error[:denied]))]
    start = next((at for at in starts if len(error) - at <= _LONGEST_DENIAL), starts[-1])
    return clipped(error[start:], _LONGEST_DENIAL)
