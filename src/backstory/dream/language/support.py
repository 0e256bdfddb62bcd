"""Whether a turn really says what a model claims. In doubt it does not. The cue words are English."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backstory.dream.language.prompts import Cited
from backstory.model.results import StoredTurn
from backstory.recall.briefs.prose import lines_of
from backstory.recall.periods import NUMBERS
from backstory.recall.terms import STOP_WORDS, stem, terms_of, token_terms, tokens
from backstory.recall.word_vectors import is_everyday_word

# An account only tells what went on. Knowledge is acted on later, so it asks more of its source.
# A saying is knowledge about its speaker, and may be as short as "I am a vegetarian".
Use = Literal["account", "knowledge", "option", "saying"]

LONGEST_CLAIM, LONGEST_QUOTE = 400, 800
_FEWEST_TERMS = 3
_LONGEST_TYPED = 2000

_DENIAL = (
    r"\b(?:not|no|never|none|neither|nor|cannot|dont|avoid\w*|stop(?:ped)? using)\b|n['’]t\b|[不没未别勿]"
)
_CONTRAST = (
    r"\b(?:instead of|rather than|without|in place of|away from|(?:drop|reject|abandon)(?:ped|ed|s)?"
    r"|(?<=switch )from|(?<=switched )from|(?<=moved )from|(?<=decided )against)\b"
)
_NEGATION = re.compile(f"(?P<contrast>{_CONTRAST})|{_DENIAL}", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"[,;:.!?](?:\s|$)|[，。；()—\n]| - |\b(?:but|because|since|so|and)\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?]+(?=\s|$)|[。！？]|\n(?![a-z])")
_UNSURE = re.compile(
    r"(?i)[?？]|\b(?:maybe|perhaps|might|probably|possibly|what if|i guess|(?:we|i) could)\b"
)
_CONDITION = re.compile(r"(?i)\b(?:if|unless)\b")
_FOREIGN = re.compile(
    r"(?i)(?:\b(?:says?|said|reads|wrote|writes|past(?:ed|ing)|copied|page|article|post|e-?mail|readme|docs"
    r"|output|(?:found|saw|read|got) this)\b|https?://\S)[^\n.!?]{0,80}(?:\.\S[^\n.!?]{0,80}){0,3}[:：]\s"
    r"|<(?:html|body|article|document|pasted)\b"
)
_QUOTED = re.compile(r'"[^"]{25,}"|“[^“”]{25,}”')
_TELLING = frozenset(
    terms_of("user person agent assistant asked wants decided chose chosen use used project")
)


@dataclass(frozen=True, slots=True)
class Backed:
    text: str
    quote: str
    turn: StoredTurn


@dataclass(frozen=True, slots=True)
class Dropped:
    text: str
    why: str


def check(
    cited: Cited, turns: Sequence[StoredTurn], use: Use, outputs: Sequence[str] = ()
) -> Backed | Dropped:
    """`outputs` are what the session's tools printed, `squeezed`."""
    text, quote = squeezed(cited.text.replace("\0", "")), squeezed(cited.quote)
    if re.search(r"!\[|\]\(|\[\[|<(?:img|script|iframe|a)\b", text):
        return Dropped(text[:LONGEST_CLAIM], "it holds a link or an image")
    if not text or len(text) > LONGEST_CLAIM or len(quote) > LONGEST_QUOTE:
        return Dropped(text[:LONGEST_CLAIM], "it is empty or too long")
    if len(set(terms_of(quote))) < (1 if use in ("option", "saying") else _FEWEST_TERMS) or (
        len(tokens(quote)) == 1 and quote.isascii()
    ):
        return Dropped(text, "its quotation is trivial")
    edge = r"(?<![0-9A-Za-z]){}(?![0-9A-Za-z]|[.,]\d)"
    pattern = re.compile(edge.format(r"\s+".join(map(re.escape, quote.split()))))
    # A model miscounts more often than it misquotes, so the other turns are tried after the one it names.
    named = turns[cited.turn - 1 : cited.turn] if cited.turn > 0 else []
    why = None
    for turn in (*named, *turns):
        if found := pattern.search(turn.text):
            context = _sentences_around(turn.text, *found.span())
            fault = _bad_source(text, quote, context, turn, outputs) if use != "account" else None
            if not (fault := fault or _unsupported(text, quote, context, turn, use)):
                return Backed(text, quote, turn)
            why = why or fault
    return Dropped(text, why or "no turn holds its quotation")


def squeezed(text: str) -> str:
    return " ".join(text.split())


def _sentences_around(text: str, start: int, end: int) -> str:
    """A quotation may leave out the "don't" before it, or the question mark after."""
    before = [found.end() for found in _SENTENCE_END.finditer(text, max(0, start - 400), start)]
    after = _SENTENCE_END.search(text, end - 1, end + 400)
    return text[before[-1] if before else max(0, start - 400) : after.end() if after else end + 400]


def _bad_source(text: str, quote: str, context: str, turn: StoredTurn, outputs: Sequence[str]) -> str | None:
    if turn.form not in ("prompt", "reply", "plan") or quote not in _own_words(turn):
        return "it rests on pasted text"
    if turn.form != "prompt" and any(quote.rstrip(".") in output for output in outputs):
        return "it rests on what a tool printed"
    if _UNSURE.search(context) or (_CONDITION.search(context) and not _CONDITION.search(text)):
        return "it rests on a question or a guess"
    return None


def _own_words(turn: StoredTurn) -> str:
    text = turn.text
    if turn.form == "prompt" and len(text) > _LONGEST_TYPED:
        text = text[:_LONGEST_TYPED].partition("\n\n")[0]
    if foreign := _FOREIGN.search(text):
        text = text[: foreign.start()]
    if turn.form == "prompt":
        text = " ".join(line if is_prose else "\0" for line, is_prose in lines_of(text))
    else:
        text = re.sub(r"(?ms)```.*?(?:```|\Z)|^[ \t]*>[^\n]*", "\0", text)
    return squeezed(_QUOTED.sub("\0", text))


def _unsupported(text: str, quote: str, context: str, turn: StoredTurn, use: Use) -> str | None:
    quoted = _terms(quote)
    known = quoted | _TELLING | _terms(turn.project or "")
    nearby = known | _terms(context if use != "account" else turn.text)
    written = set(tokens(quote.lower()))
    for place, word in enumerate(tokens(text)):
        term = next(iter(token_terms(_as_digits(word))), None)
        if term is None or word.lower() in written or not (word.isascii() or word[0].isupper()):
            continue
        if _is_name_or_number(word, place) and term not in known and not _is_compound_of(word, known):
            return f"its quotation lacks {word!r}"
        # A tool's name is often written in lower case.
        if term not in nearby and word.isalpha() and not _is_everyday(word):
            return f"its quotation lacks {word!r}"
    claimed = _terms(text) - _TELLING
    if not claimed or len(claimed & known) < len(claimed) * (0.4 if use == "account" else 0.6):
        return "its quotation is about something else"
    if use != "option" and _differs_in_negation(text, context):
        return "it affirms what its quotation denies, or the reverse"
    return None


def _terms(text: str) -> set[str]:
    return {term for word in tokens(text) for term in token_terms(_as_digits(word))}


def _as_digits(word: str) -> str:
    lower = word.lower()
    return str(NUMBERS[lower]) if lower in NUMBERS and lower not in ("a", "an", "few", "couple") else word


def _is_name_or_number(word: str, place: int) -> bool:
    plain = _as_digits(re.sub(r"['’]\w+$", "", word)).replace("-", "")
    return not (plain.isalpha() and (plain.islower() or (place == 0 and plain.istitle())))


def _is_compound_of(word: str, known: set[str]) -> bool:
    """As "15-minute" is of "15 minutes"."""
    return "-" in word and _terms(word.replace("-", " ")) <= known


def _is_everyday(word: str) -> bool:
    lower = word.lower()
    return lower in STOP_WORDS or any(map(is_everyday_word, (lower, stem(lower), f"{stem(lower)}e")))


def polarity(text: str) -> tuple[set[str], set[str]]:
    """Return the terms that it affirms and those that it denies. What leads up to a "not" is neither."""
    affirmed: set[str] = set()
    denied: set[str] = set()
    for clause in _CLAUSE_END.split(text):
        if (negation := _NEGATION.search(clause)) is None:
            affirmed |= _terms(clause)
            continue
        before, after = clause[: negation.start()], clause[negation.end() :]
        if negation["contrast"]:
            after, *rest = re.split(r" (?:to|for|in|on) ", after, maxsplit=1)
            affirmed |= _terms(" ".join([before, *rest]))
        elif not re.search(
            r"(?i)(?:\b(?:is|are|was|were|do|does|did|will|can|must|should|has|have) ?|\w)$", before
        ):
            affirmed |= _terms(before)  # as in "use tabs not spaces"
        denied |= _terms(after)
    return affirmed - _TELLING, denied - _TELLING


def _differs_in_negation(text: str, source: str) -> bool:
    (affirmed, denied), (said, unsaid) = polarity(text), polarity(source)
    if _NEGATION.search(text):
        if not _NEGATION.search(source):
            return True
    elif _NEGATION.search(source) and not affirmed & said:
        return True
    return bool(affirmed & (unsaid - said - denied) or denied & (said - unsaid - affirmed))
