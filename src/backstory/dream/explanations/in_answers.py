"""How the code works, as an agent explained it to a person who asked."""

import re
from collections.abc import Iterator, Sequence

from backstory.dream.commits import TEST_FILE
from backstory.dream.exchanges import Turns, exchanges_of
from backstory.dream.explanations.finding import Finding, symbols_in, written
from backstory.dream.prose import CODE_NAME
from backstory.dream.runs import GUESS
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import files_of
from backstory.recall.briefs.prose import without_links
from backstory.recall.relevance import subject_words
from backstory.store.samples import GAP

_LONGEST_QUESTION, _LEAST_SUBJECT_WORDS = 220, 3
_SHORTEST, _LONGEST, _LEAST_NAMES = 240, 3300, 2
_LEAD_IN = re.compile(r"(?:(?:ok|so|and|(?:\w+ )?question)\b\W+)*", re.IGNORECASE)
_ASKS = re.compile(
    r"(?:(?:can|could) you |please )?(?:explain|tell me|help me understand"
    r"|(?:check|validate|verify) (?:\w+ )?(?:what|how))\b"
    r"|(?:what|how|why|when|where)\b",
    re.IGNORECASE,
)
# It points at something on the screen, or is about work that is under way or only thought of.
_OF_THE_MOMENT = re.compile(
    r"\b(?:this|these|those|that|it|they|here|you|would|could|should|think|changes?d?|missing|line \d+)\b",
    re.IGNORECASE,
)
_COURTESY = re.compile(
    r"\A(?:(?:(?:good|great|excellent) (?:question|catch)|perfect|sure|now i can [^.\n]*)[.!]\s+)+",
    re.I,
)
# A fault that was found is soon mended, and then the answer is false.
_FINDS_FAULT = re.compile(
    r"\b(?:you're right|i was wrong|my mistake|oversight|i found an? issue|bugs?|broken)\b", re.I
)
_OFFERS = re.compile(
    r"\b(?:want me to|would you like|shall i|should i|i can|i'd|let me|we could|your (?:\w+ )?case)\b"
    r"|\?\Z|\A-+\Z",
    re.I,
)
_DANGLES = re.compile(r"[^.:\n]*\b(?:the same(?: thing| way)?|as (?:before|above|I said))[.:,]", re.I)
_SOURCE_FILE = re.compile(
    r"\b[\w-]{1,100}\.(?:[cm]?[jt]sx?|py|go|rs|rb|java|kt|swift|php|cs|cpp|[ch]|sh|sql|exs?)\b"
)
_DISPUTES = re.compile(
    r"\W*(?:no|but|hmm|wrong|are you sure|that's not)\b|.*\b(?:re-?check|obsolete)\b", re.I
)


def in_answers(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Finding]:
    exchanges = exchanges_of([turn for turn in turns if not turn.thread])
    explained: set[str] = set()
    for at, exchange in enumerate(exchanges):
        asked, reply = exchange[0], exchange[-1]
        if (asked.form, reply.form) != ("prompt", "reply") or any(turn.form == "edit" for turn in exchange):
            continue
        if (question := _question(asked.text)) and (answer := _answer(reply.text)):
            later = exchanges[at + 1 :]
            is_disputed = later and _DISPUTES.match(later[0][0].text)
            stands = not (is_disputed or _is_changed(session, exchange, later))
            text = written(session, question, "answered", reply, answer)
            # An answer that names no code of its own is general knowledge, or says again what one before did.
            names = symbols_in(text) | set(_SOURCE_FILE.findall(answer))
            if names - explained:
                yield Finding("fact", question + answer, text, [reply.id, asked.id], stands)
                explained |= names if stands else set()


def _question(prompt: str) -> str | None:
    if len(prompt) > _LONGEST_QUESTION or "\n" in prompt.strip():
        return None
    question = _LEAD_IN.sub("", prompt.strip(), count=1)
    if not (asks := _ASKS.match(question)) or _OF_THE_MOMENT.search(question, asks.end()):
        return None
    stands_alone = CODE_NAME.search(question) or len(subject_words(question)) >= _LEAST_SUBJECT_WORDS
    return question[0].upper() + question[1:] if stands_alone else None


def _answer(reply: str) -> str | None:
    """All of it but its closing offers, since a part could leave out the exception."""
    paragraphs = without_links(_COURTESY.sub("", reply)).strip().split("\n\n")
    while paragraphs and _OFFERS.search(paragraphs[-1]):
        paragraphs.pop()
    answer = "\n\n".join(paragraphs)
    if not _SHORTEST <= len(answer) <= _LONGEST or GAP in answer or _FINDS_FAULT.search(answer):
        return None
    if _DANGLES.match(answer):
        return None
    is_of_the_code = len(set(CODE_NAME.findall(answer))) >= _LEAST_NAMES
    return answer if is_of_the_code and not GUESS.search("".join(paragraphs[:2])) else None


def _is_changed(session: Session, exchange: Turns, later: Sequence[Turns]) -> bool:
    """People often ask how a thing works just before they change it."""
    read = files_of(session, exchange, "read")
    edited = files_of(session, [turn for its in later for turn in its], "edit")
    code = [path for path in edited if not TEST_FILE.search(path)]
    if not read:
        return bool(code)
    return any(path in read or path.rpartition("/")[2] in exchange[-1].text for path in code)
