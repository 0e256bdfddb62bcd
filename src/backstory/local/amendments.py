"""How lessons would change the text of a skill or a context file."""

import re
from collections.abc import Sequence

from backstory.model.skills import Advice

HEADING = "## Lessons"
_LONGEST = 400
_OLD, _NEW = r"`(?P<old>[^`\n]+)`", r"`(?P<new>[^`\n]+)`"
_GAP = r"(?:[^`\n]|`[^`\n]+`){0,100}?"
# "Run this first" adds a step, and takes the place of nothing.
_ALONE = r"(?= instead| in its place|, which (?:pass|work)|[.;!]|\s*$)"
_REPLACEMENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\b(?:use|run|with) {_NEW},? (?:instead of|rather than|(?:and )?not|never) {_OLD}(?:[.,;:!]|\s*$)",
        rf"^(?:instead of|(?:do not|don['’]t|never) (?:use|run)) {_OLD}[,;:.] (?:use|run) {_NEW}{_ALONE}",
        rf"^{_OLD} (?:fail|hang|break|broke|crash|does not work|no longer)"
        rf"\w*{_GAP}\b(?:use|run)(?: it as)? {_NEW}{_ALONE}",
    )
]
_CONDITION = re.compile(
    r"\b(?:if|when|unless|until|without|before|first|then|again|only|on \w+)\b", re.IGNORECASE
)
_WARNING = re.compile(r"\b(?:never|not|avoid|instead|fail\w*|wrong|bad|deprecated)\b|n['’]t\b", re.IGNORECASE)
_SPAN = re.compile(r"`([^`\n]+)`")
_FENCE = re.compile(r"\s*(?:```|~~~)")
_COMMAND_LINE = re.compile(r"\s*(?:\$ )?(.*?)(?:\s#.*)?", re.DOTALL)


def lines_of(text: str) -> list[str]:
    """With their ends, cut where git cuts them."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def amended(text: str, lessons: Sequence[Advice]) -> tuple[str, tuple[str, ...]]:
    """Return the new text and the ids of the lessons behind it. Amending that again changes nothing."""
    lines = lines_of(text)
    given = _commands(lines)
    swaps = {one.id: swap for one in lessons if not one.failing and (swap := _replacement(one.text))}
    olds = [old for old, _ in set(swaps.values())]
    news = {new for _, new in swaps.values()}
    used, remarks = [], []
    for lesson in lessons:
        if lesson.id in swaps:
            old, new = swaps[lesson.id]
            # Lessons that disagree settle nothing.
            if olds.count(old) == 1 and old not in news and old in given:
                for number in given[old]:
                    line = lines[number]
                    lines[number] = (
                        line.replace(f"`{old}`", f"`{new}`")
                        if f"`{old}`" in line
                        else line.replace(old, new, 1)
                    )
                used.append(lesson.id)
    given, flat = _commands(lines), " ".join(text.split())
    for lesson in lessons:
        remark = _remark(lesson, given) if lesson.id not in swaps else None
        if remark and remark not in flat and remark not in remarks:
            remarks.append(remark)
            used.append(lesson.id)
    return _with_remarks(lines, remarks), tuple(used)


def _replacement(lesson: str) -> tuple[str, str] | None:
    """A lesson that holds only in some cases replaces nothing."""
    lesson = lesson.partition("\n\n")[0]
    if _CONDITION.search(_SPAN.sub("", lesson)):
        return None
    found = next(filter(None, (pattern.search(lesson) for pattern in _REPLACEMENTS)), None)
    if not found or found["old"] == found["new"] or "…" in found["new"]:  # it was cut short
        return None
    return found["old"], found["new"]


def _commands(lines: list[str]) -> dict[str, list[int]]:
    """Return what a file says to run, and on which lines: not what it warns of, nor its front matter."""
    given: dict[str, list[int]] = {}
    fenced = in_head = is_ours = False
    for number, line in enumerate(lines):
        if line.strip("\ufeff \r\n") == "---" and (in_head or number == 0):
            in_head = not in_head
        elif _FENCE.match(line):
            fenced = not fenced
        elif not fenced and re.match("#+ ", line):
            is_ours = line.strip() == HEADING
        elif not (in_head or is_ours) and not _WARNING.search(
            line.partition(" #")[2] if fenced else _SPAN.sub("", line)
        ):
            whole = _COMMAND_LINE.fullmatch(line.rstrip()) if fenced else None
            for command in {whole[1].rstrip()} if whole else set(_commands_in_prose(line)):
                given.setdefault(command, []).append(number)
    return given


def _commands_in_prose(line: str) -> list[str]:
    """One word in backticks is as often a name as a command."""
    return [span for span in _SPAN.findall(line) if " " in span or f"run `{span.lower()}`" in line.lower()]


def _remark(lesson: Advice, given: dict[str, list[int]]) -> str | None:
    if len(lesson.text) > _LONGEST or "```" in lesson.text:
        return None
    if not any(span in given for span in _SPAN.findall(lesson.text)):
        return None
    said = " ".join(lesson.text.split())
    return f"This was tried, and kept failing: {said}" if lesson.failing else said if lesson.proven else None


def _with_remarks(lines: list[str], remarks: list[str]) -> str:
    if not remarks:
        return "".join(lines)
    end = "\r\n" if lines[0].endswith("\r\n") else "\n"
    if not lines[-1].endswith("\n"):
        lines[-1] += end
    last_heading = next((line.strip() for line in reversed(lines) if re.match("#+ ", line)), "")
    added = [*([] if last_heading == HEADING else ["", HEADING, ""]), *(f"- {one}" for one in remarks)]
    return "".join([*lines, *(line + end for line in added)])
