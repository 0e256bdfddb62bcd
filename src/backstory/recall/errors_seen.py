"""Reduce what a failed command printed to the lines that tell this error from every other."""

import hashlib
import re
from dataclasses import dataclass

from backstory.model.history import Turn
from backstory.recall.command_lines import only_looks

MOST_LINES = 8
_LINE_LENGTH = 400
_READ_LENGTH = 8000
# Timed out, interrupted, killed and terminated, as shells report them.
STOPPED_CODES = (124, 130, 137, 143)

_NOT_RUN = re.compile(
    r"^(?:keyboardinterrupt|\^c|[^\w\n]*(?:request |command |process )?(?:was )?"
    r"(?:interrupted|aborted|cancell?ed)(?:[^\w\n]*$| by ))"
    r"|command timed out|the user (?:doesn't|rejected|denied)|requires? approval"
    r"|(?:rejected|denied|aborted) by (?:the )?user|was blocked\. for security|failed to parse function arg",
    re.MULTILINE,
)
_TROUBLE = re.compile(
    r"error\b|\bfail(?:s|ed|ure)?\b|fatal|panic|exception\b|\b(?:denied|refused|rejected|forbidden"
    r"|unauthorized|not found|no such|no matches|no module|cannot|can't|could not|couldn't|unable to"
    r"|undefined|unknown|unrecognized|unsupported|invalid|illegal|missing|expected|unexpected|timed out"
    r"|already (?:in use|exists)|not (?:permitted|allowed|installed|recognized|defined|running|supported|set)"
    r"|ignored by|does not exist)\b|err!|^e {2,}\S|^\S+\.\w+(?::\d+){1,2}: \S"
)
# Echoed commands, logs, advice, stack frames and quoted source.
_CHATTER = re.compile(
    r"(?:\[[^\]]*\] )?(?:[$>+] |at |file \"|raise |throw |return |if |except |hint:|note:|help:|usage:|warn"
    r"|npm warn|traceback|during handling|the above exception|ok\s|pass\b|-{1,2}[a-z]+[ ,]|\d+\s*[|│]|[|│✓✔#]"
    r"|//|goroutine |panic\(|\S+:\d+(?: \+0x|: in \S+$|: : #|: \w+$|:(?!\d)\S))"
    r"|\S+ \w*warning:|.*\b(?:level=)?(?:info|debug)\b[] :]|.*complete log of this run|.*\[\s*\d+%\]$"
)
_SOURCE_FILE = re.compile(r"(?<![\w.-])([\w.-]+\.[a-z]{1,4})(?::\d|\", line \d|\(\d+,)")
_FAILED_TEST = re.compile(r"(?:--- FAIL:|FAILED|FAIL:|●|\d+\)(?: test)?) +(\S.*?)(?: - .*| \([\d.]+m?s\))?$")
_ASSERTION = re.compile(r"assert|\bexpect(?:ed)?\b.*\b(?:got|to|but|received)\b|\bwant\b|_test\.\w+:\d+: ")
# What runners say of any failure. A line of nothing else names no error.
_COMMONPLACE = re.compile(
    r"err(?:ors?)?|fail(?:s|ed|ures?|ing)?|fatal|exit(?:ed)?|code|status|with|non|zero|command|process|task|job"
    r"|tests?|suites?|files?|build|setup|script|npm|pnpm|yarn|make|elifecycle|lifecycle|found|in|of|the|an?|to"
    r"|passed|passing|skipped|deselected|total|warnings?|problems?|checked|source|see|above|for|more|details"
    r"|run|returned|occurred|informations?|assert(?:ion(?:error)?)?|true|false|none|e|during|collection|n"
)
_VERDICT = re.compile(
    r"fail\s|make(?:\[\d+\])?: \*\*\* \[|\[[^\]]*\] error task|error: (?:recipe|could not compile|script) "
    r"|npm (?:err!|error) (?:path|command|workspace|location) |_+ .* _+$|[=!]{3,} "
)

_TEMPORARY = re.compile(r"/(?:tmp|temp|var/folders)/")
_ABSOLUTE_PATH = re.compile(r"(?<![\w.:/@~-])(?:file://|[a-z]:|~)?(?:/[\w.@+~-]+){2,}")
_VARYING = [
    (re.compile(pattern), stable)
    for pattern, stable in (
        (r"\d{4}[-/]\d\d[-/]\d\d(?:[t _][\d:._]+z?(?:[+-]\d\d:?\d\d)?)?|\b\d\d:\d\d:\d\d(?:[.,]\d+)?", ""),
        (r"(\w\.[a-z]{1,5})(?::\d+:\d+|:\d+(?=:)|\(\d+,\d+\))", r"\1"),
        (r"(\w\.(?!com|org|net|io|dev|local)[a-z]{1,4}):\d+\b", r"\1"),
        (r"^(?:\(eval\)|(?:/\S*/)?(?:ba|z|da)?sh)(?::(?: line)? ?\d+)?:", "sh:"),
        (r"\b(line|column|col|position|offset|pid|goroutine|attempt|seed)[ =:]+\d+", r"\1"),
        (r"\b\d+(?:\.\d+)? ?(?:[nµm]?s|m|secs?|(?:milli)?seconds?|[kmg]i?b)\b", "N"),
        (r"\b0x[0-9a-f]+|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b(?=[a-f]*\d)[0-9a-f]{7,}\b", "N"),
        # Shorter numbers are ports, versions and statuses, which do tell errors apart.
        (r"(?<![\w.])(?!27017|11211)\d{5,}\b", "N"),
        (r"^(?:e {2,}|\[[\w:/ .-]*\] )|\s+", " "),
    )
]


@dataclass(frozen=True, slots=True)
class Failure:
    lines: dict[str, str]
    """The lines that name the error, in order: each without what varies from run to run, and as printed."""
    tests: frozenset[str] = frozenset()
    sources: frozenset[str] = frozenset()
    """The names of the files that it points into."""
    asserts: bool = False
    """A test ran, and did not get what it expected."""


def failure_in(command: str, output: str) -> Failure | None:
    """Return None where the output names no error that could be known again."""
    output = output[-_READ_LENGTH:]
    if _NOT_RUN.search(output.lower()):
        return None
    printed = [line.strip()[:_LINE_LENGTH] for line in output.splitlines() if line.strip()]
    if only_looks(command):
        return _complaint_of_tool(printed)
    named = {line: test[1] for line in printed if (test := _FAILED_TEST.match(line))}
    rest = [line for line in _with_their_subjects(printed) if line not in named and _may_be_error(line)]
    errors = [line for line in rest if _TROUBLE.search(line.lower())]
    # A runner that was told to be brief gives the message beside the test's name only.
    errors = errors or [line.partition(" - ")[2] for line in named if " - " in line]
    if not errors and not named and len(printed) <= 3:
        errors = [line for line in rest if len(line.split()) >= 4]
    lines = _telling(errors)
    tests = frozenset(stable(name) for name in named.values())
    sources = frozenset(name for line in printed for name in _SOURCE_FILE.findall(line))
    asserts = any(_ASSERTION.search(line.lower()) for line in errors)
    return Failure(lines, tests, sources, asserts) if lines else None


def signatures(turn: Turn) -> list[int]:
    """Return the numbers by which a failed command is found again."""
    if turn.form != "command" or not turn.exit_code or turn.exit_code in STOPPED_CODES:
        return []
    failure = failure_in(turn.text, turn.output)
    return [signature(line) for line in failure.lines] if failure else []


def signature(line: str) -> int:
    return int.from_bytes(hashlib.blake2b(line.encode(), digest_size=8).digest(), signed=True)


def is_same(now: Failure, then: Failure) -> bool:
    """One may show more of the error than the other, but neither may show another error."""
    if now.tests and then.tests and not now.tests <= then.tests:
        return False
    fewer, more = sorted((now.lines.keys(), then.lines.keys()), key=len)
    return next(iter(now.lines)) in then.lines and fewer <= more and 2 * len(fewer) >= len(more)


def stable(line: str) -> str:
    line = _ABSOLUTE_PATH.sub(_last_part, line.lower().replace("\\", "/"))
    for varying, fixed in _VARYING:
        line = varying.sub(fixed, line)
    return line.strip()


def _last_part(path: re.Match[str]) -> str:
    """Worktrees and machines keep one file in different folders."""
    name = path[0].rpartition("/")[2]
    if _TEMPORARY.search(path[0]) and re.search(r"\d|^\.?te?mp", name):
        return "temporary"
    return name


def _with_their_subjects(lines: list[str]) -> list[str]:
    """A line that ends in a colon says on the next what it is about."""
    following = [*lines[1:], ""]
    return [
        f"{line} {after}" if line.endswith(":") else line
        for line, after in zip(lines, following, strict=False)
    ]


def _may_be_error(line: str) -> bool:
    return not (_CHATTER.match(line.lower()) or _VERDICT.match(line.lower()))


def _complaint_of_tool(printed: list[str]) -> Failure | None:
    """What `grep` or `cat` prints is a file's text, and a file that is not there is only an answer."""
    own = [line for line in printed if re.match(r"[\w()/-]+:(?:\d+:)? ", line)]
    lines = _telling(
        [line for line in own if _TROUBLE.search(line.lower()) and "no such file" not in line.lower()]
    )
    return Failure(lines) if lines else None


def _telling(errors: list[str]) -> dict[str, str]:
    lines: dict[str, str] = {}
    for line in errors:
        key = stable(line)
        words = re.findall(r"[^\W\d_]+", key.lower())
        if len(words) >= 3 and sum(not _COMMONPLACE.fullmatch(word) for word in words) >= 2:
            lines.setdefault(key, line)
        if len(lines) == MOST_LINES:
            break
    return lines
