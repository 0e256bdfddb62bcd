"""The sentence in which someone said why a command failed."""

import re
from collections.abc import Sequence

from backstory.dream.runs import GUESS
from backstory.model.results import StoredTurn
from backstory.recall.briefs.prose import lines_of, sentences, without_markup
from backstory.recall.terms import terms_of

CAUSE = re.compile(
    r"\b(?:because|caused by|due to|needs?|requires?|must|missing|only|lacks?|has to|defaults? to|redirects"
    r"|(?:is|was|are|does|did|has)(?:n['’]t| not)|can['’]t|cannot|block\w+|restrict\w+|stale|out of date)\b",
    re.IGNORECASE,
)
# What will be so again tomorrow, unlike a slip in the code being written.
LASTING_CAUSE = re.compile(
    r"\b(?:(?:is|are) gone|(?:was|were|been|is|are) (?:removed|renamed|moved|replaced|dropped)"
    r" (?:in|to|by|from)|deprecated|no longer"
    r"|(?:does|do)(?:n['’]t| not) (?:support|allow|accept|work with|ship)"
    r"|incompatible|only (?:supports?|accepts?|works|allows?)|requires?|must (?:be|have|match|come)|has to be"
    r"|by default|(?:in|since|as of) (?:\w+ )?v?\d+(?:\.\d+)*\b(?! (?:files?|tests?|places?)))",
    re.IGNORECASE,
)
LIBRARY_CHANGE = re.compile(
    r"\b(?:(?:in|since|as of) (?:v\d+|(?:version|[a-z]+) \d+\.\d+)\b|deprecated)", re.IGNORECASE
)
SANDBOX = re.compile(r"\b(?:sandbox\w*|escalat\w+|network access)\b", re.IGNORECASE)

_PLAN = re.compile(
    r"\b(?:let me|let's|i(?:['’]ll|['’]m| am| will| need| should|['’]ve)|now (?:fix|add|update|run))\b", re.I
)
_PLAN_CLAUSE = re.compile(rf"(?:,? (?:so|and)|[;,]| [-—])? ?{_PLAN.pattern}.*", re.IGNORECASE)
_OPENER = re.compile(r"^(?:(?:i see|ah|ok|found (?:it|the \w+)|after that|so|right)\b\W+)+", re.IGNORECASE)
_POINTS_AWAY = re.compile(r"(?:it|this|that|these|those|they|both|same)\b", re.IGNORECASE)
_GOES_ON = re.compile(r"(?:instead|use|its replacement)\b", re.IGNORECASE)
# The words of the error itself, such as "cannot find", explain nothing.
_REPORTED = re.compile(r"\bfail(?:s|ed) with\b(?:(?! because | since ).)*")
_ANY_FAILURE = frozenset(terms_of("error fail test run file fix pass check not found no the to is a in"))


def cause_in(
    turns: Sequence[StoredTurn], subject: str | None, cue: re.Pattern[str] = CAUSE, shared: int = 1
) -> tuple[str, StoredTurn] | None:
    """Find a plain statement that has the cue and, if a subject is given, `shared` words of it."""
    wanted = set(terms_of(subject or "")) - _ANY_FAILURE
    for turn in turns:
        if turn.form != "reply" or turn.text.startswith("{"):
            continue
        prose = [without_markup(line) for line, is_prose in lines_of(turn.text[:1200]) if is_prose]
        said = [_OPENER.sub("", _PLAN_CLAUSE.sub("", one)) for line in prose for one in sentences(line)]
        for sentence, following in zip(said, [*said[1:], ""], strict=False):
            is_about = subject is None or len(wanted.intersection(terms_of(sentence))) >= shared
            if is_about and cue.search(_REPORTED.sub("", sentence)) and _is_quotable(sentence):
                goes_on = _GOES_ON.match(following) and _is_quotable(following)
                return f"{sentence} {following}" if goes_on else sentence, turn
    return None


def _is_quotable(sentence: str) -> bool:
    is_whole = 20 <= len(sentence) <= 260 and not sentence.endswith((":", "?"))
    return is_whole and not (GUESS.search(sentence) or _POINTS_AWAY.match(sentence))
