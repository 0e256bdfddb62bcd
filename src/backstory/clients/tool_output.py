"""Cutting what a tool printed to its telling part."""

import re

from backstory.clients.speech import without_wrappers

FAILURE_LIMIT = 1000
SUCCESS_LIMIT = 200
_LINE_LIMIT = 300
_SEARCHED = 20_000  # characters at each end of an output

_TERMINAL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[()][A-Z0-9]|[=>78])?"
)
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# Redaction knows these by their first line, which a cut could part from the rest.
_PRIVATE = re.compile(r"<private>.*?(?:</private>|\Z)", re.DOTALL | re.IGNORECASE)
_KEY = re.compile(r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY.*?(?:-----END [A-Z ]{0,50}-----|\Z)", re.DOTALL)
_TROUBLE = re.compile(
    r"error|fail|fatal|panic|exception|traceback|denied|refused|not found|no such|cannot|can't|unable"
    r"|undefined|invalid|expected|assert|timed out|conflict|err!|^e  |^\S+:\d+:\d+: |[✗✘✖×]"
)
_PASSING = re.compile(r"\s*(?:=== (?:RUN|PAUSE|CONT|NAME)|--- (?:PASS|SKIP)|ok\s|PASS\b|[✓✔])|.* PASSED\b")
_VERDICT = re.compile(r"^(?:--- FAIL|FAIL|panic:|fatal:|error(?:\[\w+\])?:|Traceback \(most)", re.MULTILINE)


def shortened(text: str, limit: int) -> str:
    """Cut between words, since half a secret would get past redaction."""
    if len(text) <= limit:
        return text
    text = _without_secret_spans(text)
    if len(text) <= limit:
        return text
    end = max(text.rfind(space, 0, limit) for space in " \t\n")
    return text[: max(end, 0)].rstrip() + "…"


def telling_part(output: str, *, failed: bool) -> str:
    output = _without_secret_spans(without_wrappers(output))
    if len(output) > 2 * _SEARCHED:
        output = output[:_SEARCHED].rpartition("\n")[0] + "\n" + output[-_SEARCHED:].partition("\n")[2]
    if "\x1b" in output:
        output = _TERMINAL_CODE.sub("", output)
    # A pipe into `tail` hides a failure's exit code, but not its report.
    if failed or _VERDICT.match(output) or "\nFAIL" in output:
        kept = _error_lines(_lines(output))
    else:
        kept = _last_lines(output)
    return _CONTROL.sub("", "\n".join(kept))


def as_shown(output: str) -> str:
    """Without terminal codes, empty lines, and what a progress bar drew over."""
    return _CONTROL.sub("", "\n".join(_lines(_TERMINAL_CODE.sub("", output))))


def _without_secret_spans(text: str) -> str:
    return _KEY.sub("[private key]", _PRIVATE.sub("", text))


def _lines(output: str) -> list[str]:
    # A progress bar redraws its line after a carriage return.
    return [shown for line in output.split("\n") if (shown := line.rstrip().rpartition("\r")[2])]


def _last_lines(output: str) -> list[str]:
    kept: list[str] = []
    room = SUCCESS_LIMIT
    start = output.rfind("\n", 0, max(len(output) - 4 * SUCCESS_LIMIT, 0)) + 1
    for line in reversed(_lines(output[start:])):
        if len(line) > room:
            return kept[::-1] or [shortened(line, room)]
        kept.append(line)
        room -= len(line) + 1
    return kept[::-1]


def _error_lines(lines: list[str]) -> list[str]:
    if sum(len(line) + 1 for line in lines) <= FAILURE_LIMIT:
        return lines
    lines = list(dict.fromkeys(shortened(line, _LINE_LIMIT) for line in lines if not _PASSING.match(line)))
    errors = [number for number, line in enumerate(lines) if _TROUBLE.search(line.lower())]
    from_the_end = range(len(lines) - 1, -1, -1)
    # The first error is usually the cause, and the last lines the verdict.
    wanted = [*errors[:1], *from_the_end[:2], *errors[-1:], *errors]
    wanted += [*(number + step for number in errors for step in (1, -1)), *from_the_end]
    chosen, room = set(), FAILURE_LIMIT
    for number in wanted:
        if number not in chosen and 0 <= number < len(lines) and len(lines[number]) < room:
            chosen.add(number)
            room -= len(lines[number]) + 1
    return [lines[number] for number in sorted(chosen)]
