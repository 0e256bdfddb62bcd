"""A commit message that tells what went wrong and why. Most only tell what was done."""

import re
from collections.abc import Iterator, Sequence

from backstory.dream.commits import is_upkeep, message_of, unlabelled
from backstory.dream.shell import portable, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import leading, sentences

FAULT_LENGTH, REMEDY_LENGTH = 700, 330
_HARM = re.compile(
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
_DESCRIBES = re.compile(
    r"[^.,(]*(?:, \w+)? now |(?:when|if) [^.]*, [a-z]+ (?:it|the|them) "
    r"|.*\b(?:maybe|perhaps|probably|possibly|seems?|not sure)\b",
    re.IGNORECASE,
)
_TIDIES = re.compile(r"(?:delete|drop|extract|fold|refactor|remove|rename|test|trim)\b", re.IGNORECASE)
_CORRECTS_THE_LAST = re.compile(r"(?:The|My) (?:previous|last|earlier) (?:commit|fix|attempt|\w+ logic)\b")
_BULLET = re.compile(r"\n\s*(?=[-*] |\d\. )")


def in_commits(session: Session, turns: Sequence[StoredTurn]) -> Iterator[tuple[str, str, list[str]]]:
    """Yield what makes each finding the same again, its text, and its turns."""
    commits = [(turn, *message) for turn in turns if (message := message_of(turn)) and went_well(turn)]
    for (turn, subject, body), later in zip(commits, [*commits[1:], None], strict=False):
        is_overtaken = later and later[2] and _CORRECTS_THE_LAST.match(later[2][0])
        if (
            body
            and not (is_overtaken or is_upkeep(subject) or _TIDIES.match(unlabelled(subject)))
            and (told := _told(body))
        ):
            title = unlabelled(subject)
            text = f"{title[0].upper()}{title[1:]} (committed {turn.time:%Y-%m-%d})\n\n{told}"
            yield subject, portable(text, session), [turn.id]


def _told(body: Sequence[str]) -> str | None:
    paragraphs = list(_with_their_lists(body))
    fault = paragraphs[0]
    if _ORDER.match(fault) or _DESCRIBES.match(fault) or not (_HARM.search(fault) and _BECAUSE.search(fault)):
        return None
    # Steps that reproduce the fault may come before what was done about it.
    remedy = next((one for one in paragraphs[1:] if "\n1. " not in one and len(one) > 40), "")
    return f"{_opening(fault, FAULT_LENGTH)}\n\n{_opening(remedy, REMEDY_LENGTH)}".strip()


def _with_their_lists(body: Sequence[str]) -> Iterator[str]:
    """Unwrap the paragraphs. A list belongs to the one that leads to it."""
    joined = re.sub(r"\n\n(?=\s*(?:[-*] |\d\. ))", "\n", "\n\n".join(body))
    for paragraph in joined.split("\n\n"):
        yield "\n".join(" ".join(item.split()) for item in _BULLET.split(paragraph))


def _opening(paragraph: str, length: int) -> str:
    parts = [
        "\n" * (bool(number) and not at) + sentence
        for number, line in enumerate(paragraph.split("\n"))
        for at, sentence in enumerate(sentences(line))
    ]
    return leading(parts, length).replace(" \n", "\n")
