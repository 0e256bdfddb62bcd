"""What an agent's report says came of a request, without the words that every report has."""

import re
from collections.abc import Collection, Iterator

from backstory.dream.exchanges import Turns
from backstory.dream.runs import GUESS
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.activity import relative
from backstory.recall.briefs.prose import leading, lines_of, sentences, without_markup
from backstory.recall.briefs.replies import announces
from backstory.recall.relevance import subject_words

_READ, _CONSIDERED, _LONGEST = 2500, 8, 260
_BUILT_LENGTH, _LEAST_ITEMS = 750, 5
# For this many telling words in a request, its answer has one.
_DETAILED = 8
_DID = r"(?:\w{2,}[^e\W]ed|made|built|wrote|rewrote|split|kept)"
DID = re.compile(rf"{_DID} (?!(?:by|from|in|as|to|on)\b)", re.IGNORECASE)
# A report is mostly lists, whose items say nothing without their headings. These do.
CHANGE = re.compile(rf"^{DID.pattern}|\b(?:now|no longer) |\b(?:has|have) been \w+ed\b", re.IGNORECASE)
_FAULT = re.compile(r"(?:problem|issue|bug|root cause|solution|fix): ", re.IGNORECASE)
_ROUTINE = re.compile(
    r"^(?:\S+ ){0,5}(?:pass(?:es|ed|ing)?|green|clean|complete|successful|done)(?: now)?(?:[.,!:]| and |$)"
    r"|^(?:committed|pushed|rebuilt|verified|completed|applied|here|let me|i|my|perfect|good|unrelated)\b"
    r"|\b(?:your?|tests? (?:now )?pass\w*|now pass\w*|imports?|lint\w*)\b"
    r"|been (?:updated|fixed|implemented)\W*$|^(?:fixed|addressed|resolved) (?:all|both|every)\b|[?!]$",
    re.IGNORECASE,
)
_LEANS = re.compile(
    r"(?:now )?(?:it|this|that|these|they|both now|also|and|so|which|however)\b"
    r"|\W*→|(?-i:Now [a-z]+s (?:up|the|an?) )",
    re.I,
)
_OWNS_UP = re.compile(
    r"\b(?:(?:breaks?|broke) (?:\w+ ){0,3}tests?|still fail\w*|(?:is|are) (?:now |still )?failing|revert)\b",
    re.I,
)
_BOAST = re.compile(rf"^(?:I(?:['’]ve| have)?(?: successfully| completely)?|Successfully) (?={_DID} )(\w)")
_CODE = re.compile(r"`[^`]*`|(?<![^\s`])\S+[/.]\w\S*")
_ITEM = re.compile(r"[-*•] |\d{1,2}[.)] ")
_HEADING = re.compile(r"#.*|(?:\S+ )?\*\*[^*]+\*\*:?")
_LEADS_ON = re.compile(
    r"\b(?:see|shows?|reads?|like|now|are|is|was|that|it|to|with|by|and|because|includes?|following):$"
    r"|\b[Ww]hen [^,]*:$"
)


def report_of(exchange: Turns) -> StoredTurn | None:
    """The fullest reply after the last edit."""
    edits = [at for at, turn in enumerate(exchange) if turn.form == "edit"]
    replies = [turn for turn in exchange[max(edits, default=0) :] if turn.form == "reply" and not turn.thread]
    replies = [turn for turn in replies if not (announces(turn.text) or turn.text.startswith("{"))]
    return max(replies, key=lambda one: len(one.text), default=None)


def _unqualified(exchange: Turns) -> StoredTurn | None:
    """No sentence of a report can be quoted alone if another admits that the work is not done."""
    reply = report_of(exchange)
    return reply if reply and not _OWNS_UP.search(reply.text) else None


def built_in(session: Session, exchange: Turns) -> tuple[str, str] | None:
    """The head of the report on a plan, with its id. No one sentence tells of so much work."""
    if not (reply := _unqualified(exchange)):
        return None
    lines = [line for line, _ in lines_of(relative(reply.text[:_READ], session)) if _ITEM.match(line)]
    items = [without_markup(line) for line in lines]
    told = leading([item if item[-1:] in ".:" else f"{item};" for item in items], _BUILT_LENGTH)
    return (told.rstrip(";"), reply.id) if len(items) >= _LEAST_ITEMS else None


def reached_in(session: Session, exchange: Turns, earlier: Collection[StoredTurn]) -> tuple[str, str] | None:
    """Quote the report, with its id. Agents repeat their `earlier` ones."""
    if not (reply := _unqualified(exchange)):
        return None
    edits = any(turn.form == "edit" for turn in exchange)
    said = list(statements(relative(reply.text[:_READ], session)))
    if "\n" in reply.text:
        said = [one for one in said if _FAULT.match(one) or (edits and CHANGE.search(one))]
    asked = subject_words(exchange[0].text[:240]).keys()
    before = [subject_words(line).keys() for turn in earlier for line in turn.text[:_READ].splitlines()]

    def merit(at: int) -> float:
        """Words tell more than names in the code do, and a report starts with what matters."""
        plain = min(len(plain_words(said[at])), 7)
        return (plain + 1.5 * min(len(asked & subject_words(said[at]).keys()), 4)) / (1 + at / 2)

    def is_news(sentence: str) -> bool:
        words = subject_words(sentence).keys()
        return all(4 * len(words & old) < 3 * len(words) for old in before)

    fit = [at for at, one in enumerate(said[:_CONSIDERED]) if is_news(one) and not _LEANS.match(one)]
    if not fit:
        return None
    best = max(fit, key=merit)
    if "\n" in reply.text and len(asked & {*plain_words(said[best])}) < min(len(asked) // _DETAILED, 2):
        return None
    before.append(subject_words(said[best]).keys())
    goes_on = [
        one
        for one in said[best + 1 : best + 2]
        if is_news(one) and len(plain_words(one)) > 2 and "test" not in one.lower()
    ]
    return " ".join([said[best], *goes_on]), reply.id


def plain_words(sentence: str) -> Collection[str]:
    """The telling words outside code."""
    return subject_words(_CODE.sub("", sentence)).keys()


def statements(text: str) -> Iterator[str]:
    """The sentences that are whole, and neither a guess nor a courtesy."""
    for line, is_prose in lines_of(text):
        if _HEADING.fullmatch(line) or not (is_prose or _ITEM.match(line)):
            continue
        for sentence in sentences(without_markup(line)):
            said = _BOAST.sub(lambda found: found[1].upper(), sentence)
            is_whole = len(_CODE.sub("", said).split()) >= 3 and len(said) <= _LONGEST and plain_words(said)
            if is_whole and not any(cue.search(said) for cue in (_LEADS_ON, _ROUTINE, GUESS)):
                yield said.rstrip(":") + "." * (said[-1] not in ".。")
