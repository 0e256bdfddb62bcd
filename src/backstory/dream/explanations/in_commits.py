"""A commit message that tells what went wrong, or why a design was chosen. Most only tell what was done."""

import re
from collections.abc import Iterator, Sequence
from itertools import takewhile

from backstory.dream.commits import TEST_FILE, message_of, only_tidies, unlabelled
from backstory.dream.explanations.finding import Finding, written
from backstory.dream.prose import CODE_NAME
from backstory.dream.shell import parts_of, portable, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import leading, sentences

_FAULT_LENGTH, _REMEDY_LENGTH, _DESIGN_LENGTH = 900, 520, 1300
_SHORTEST_DESIGN, _MOST_FILES = 400, 4
HARM = re.compile(
    r"\b(?:fail(?:s|ed|ing|ure)?|reject(?:s|ed)|leak\w*|silently|hang(?:s|ing)?|hung|crash\w*|panic\w*"
    r"|deadlock\w*|misleading|breaking|broke|flak\w+|raced?|stale|wrong\w*|swallow\w+|twice|lost|timed out"
    r"|(?:returns?|got|http) [45]\d\d)\b",
    re.IGNORECASE,
)
_BECAUSE = re.compile(
    r"\b(?:because|so|since|when(?:ever)?|previously|used to|caus\w+|which|even though)\b", re.IGNORECASE
)
# A body that opens with an order describes the change, and a fault is at most an aside in it.
_ORDER = re.compile(
    r"(?:[-*] |(?:Add|Allow|Convert|Create|Distinguish|Drop|Extract|Implement|Make|Move|Plumb|Remove|Rename"
    r"|Replace|Switch|Update|Use)s? )"
)
_DESCRIBES = re.compile(r"[^.,(]*(?:, \w+)? now |(?:when|if) [^.]*, [a-z]+ (?:it|the|them) ", re.IGNORECASE)
_GUESSES = re.compile(r"\b(?:maybe|perhaps|probably|possibly|seems?|not sure)\b", re.IGNORECASE)
# Nobody met the fault: it is what some caller would have done.
_IMAGINED = re.compile(r"\b(?:An?|Any) [^.,]{1,150} (?:that|who) [^.,]{1,150} (?:would|could) ")
ONLY_REPORTS = re.compile(
    r"(?:surface|hint|warn|log)\b|.*\b(?:clear(?:er)?|wording|messaging)\b", re.IGNORECASE
)
# A design is told with what it was chosen over, and with what it is meant to achieve.
_CHOSEN_OVER = re.compile(
    r"\b(?:rather than|instead of|previously|the previous|used to|intentionally|deliberately|on purpose"
    r"|trade-?off|no more|no longer|simplest)\b|\bbefore:",
    re.IGNORECASE,
)
PURPOSE = re.compile(
    r"\b(?:because|since|so|but|which|this (?:lets|makes|keeps|avoids|establishes))\b", re.IGNORECASE
)
_REVERSES = re.compile(r"(?:stop|revert|undo|no longer)\b", re.IGNORECASE)
# The rest of such a message is bookkeeping.
_INVENTORY = re.compile(
    r"(?:Tests?|Testing|Implementation|Also|Verified|Confirmed)\b|(?:Adds?|New) \S*[Tt]est"
)
_CORRECTS_THE_LAST = re.compile(r"(?:The|My) (?:previous|last|earlier) (?:commit|fix|attempt|\w+ logic)\b")
_FILE = re.compile(r"[\w.][\w./-]*\.\w+")
_BULLET = re.compile(r"\n[ \t]*(?=[-*] |\d\. )")


def in_commits(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Finding]:
    commits = [(turn, *message) for turn in turns if (message := message_of(turn)) and went_well(turn)]
    for number, (turn, subject, body) in enumerate(commits):
        title = unlabelled(subject)
        if not body or only_tidies(subject) or ONLY_REPORTS.match(title):
            continue
        following = [its[0] for _, _, its in commits[number + 1 : number + 2] if its]
        paragraphs = told_in(body)
        if not paragraphs or _GUESSES.search(paragraphs[0]):
            continue
        fault = _fault(paragraphs)
        if told := fault or _design(title, paragraphs):
            files = _added(turn, session)
            listed = "Files: " + ", ".join(f"`{path}`" for path in files) if files else ""
            text = written(session, title[:1].upper() + title[1:], "committed", turn, told, listed)
            stands = not any(map(_CORRECTS_THE_LAST.match, following))
            yield Finding("lesson" if fault else "decision", subject + paragraphs[0], text, [turn.id], stands)


def told_in(body: Sequence[str]) -> list[str]:
    """The paragraphs of a commit's body, unwrapped, up to its bookkeeping."""
    return list(takewhile(lambda one: not _INVENTORY.match(one), _with_their_lists(body)))


def _fault(paragraphs: Sequence[str]) -> str | None:
    fault = paragraphs[0]
    if _ORDER.match(fault) or _DESCRIBES.match(fault) or _IMAGINED.search(fault):
        return None
    if not (HARM.search(fault) and _BECAUSE.search(fault)):
        return None
    # Steps that reproduce the fault may come before what was done about it.
    remedy = next((one for one in paragraphs[1:] if "\n1. " not in one and len(one) > 40), "")
    return f"{_opening(fault, _FAULT_LENGTH)}\n\n{_opening(remedy, _REMEDY_LENGTH)}".strip()


def _design(title: str, paragraphs: Sequence[str]) -> str | None:
    # A list of changes has no one reason, and what mends the commit before it cannot be read alone.
    if paragraphs[0].startswith(("- ", "* ")) or _CORRECTS_THE_LAST.match(paragraphs[0]):
        return None
    told = _opening("\n\n".join(paragraphs), _DESIGN_LENGTH)
    is_weighed = _CHOSEN_OVER.search(told) or _REVERSES.match(title)
    is_reasoned = is_weighed and PURPOSE.search(told) and CODE_NAME.search(told)
    return told if is_reasoned and len(told) >= _SHORTEST_DESIGN else None


def _added(commit: StoredTurn, session: Session) -> list[str]:
    """The files that the command adds by name, if they are few. Tests count where there is nothing else."""
    parts = parts_of(portable(commit.text.partition("git commit")[0], session))
    words = [word for part in parts if part.words[:2] == ("git", "add") for word in part.words[2:]]
    files = [word for word in words if _FILE.fullmatch(word)]
    code = [path for path in files if not TEST_FILE.search(path)] or files
    return code if len(code) <= _MOST_FILES else []


def _with_their_lists(body: Sequence[str]) -> Iterator[str]:
    """Unwrap the paragraphs. A list belongs to the one that leads to it."""
    joined = re.sub(r"\n\n(?=\s{0,100}(?:[-*] |\d\. ))", "\n", "\n\n".join(body))
    for paragraph in joined.split("\n\n"):
        yield "\n".join(" ".join(item.split()) for item in _BULLET.split(paragraph))


def _opening(text: str, length: int) -> str:
    parts = [
        ("" if at else breaks) + sentence
        for breaks, line in re.findall(r"(\n*)(.+)", text)
        for at, sentence in enumerate(sentences(line))
    ]
    return leading(parts, length).replace(" \n", "\n")
