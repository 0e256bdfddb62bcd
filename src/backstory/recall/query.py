"""Read a query: its terms and their weights, its phrases, and the people and times that it names."""

import math
import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from backstory.model.validation import MAX_QUERY
from backstory.recall import word_vectors
from backstory.recall.catalog import Catalog
from backstory.recall.periods import Period, periods_named
from backstory.recall.spelling import Frequencies, corrections
from backstory.recall.terms import folded, terms_of, token_terms, tokens
from backstory.recall.vectors import Matrix
from backstory.store import index

MOST_TERMS = 64
MOST_PHRASES = 8
MOST_KEYWORDS = 8
MOST_WORDS_MEANT = 400
# The commonest terms of a large store say least and cost most, so they go once this many are read.
MOST_POSTINGS = 250_000
# Past this a query is a pasted report, whose dates and odd words are not the asker's.
TYPED_LENGTH = 400
REPEAT_SATURATION = 4
HEADLINE_WEIGHT = 2.0
CORRECTED_WEIGHT = 0.7

_PHRASE = re.compile(r'(?<!\w)["“]([^"“”\n]{2,200})["”](?!\w)')
_ASKS_WHEN = re.compile(r"\s*(?:when|how long|(?:what|which) (?:year|month|date|day))\b", re.IGNORECASE)
_ABOUT_THE_AGENT = re.compile(
    r"\byou (?:\w+ed|said|told|gave|wrote|made|found)\b|\bdid you\b|\byour\b", re.IGNORECASE
)
_ABOUT_THE_PERSON = re.compile(r"\b(?:i|my|me)\b", re.IGNORECASE)
_TRACE_FRAMING = re.compile(r'Traceback \(most recent call last\):|\bFile "([^"\n]*)", line \d+, in')
_ERROR_LINE = re.compile(
    r"^[^\w\n]*(?:[\w.]+(?:Error|Exception)\b|(?:error|panic|fatal)\b.{0,20}:).*", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    now: datetime
    weights: dict[str, float]
    """Of the terms that the store holds."""
    rarities: dict[str, float]
    """Of every term, those that the store lacks included."""
    lacking: set[str]
    passages: int
    """In the store."""
    meaning: Matrix | None
    phrases: list[str]
    only_phrases: bool
    speakers: set[int]
    periods: list[Period]
    is_keywords: bool
    """No sentence, only words to find."""
    asks_when: bool
    about_the_agent: bool
    about_the_person: bool

    @property
    def unheard_of(self) -> float:
        """The share of the terms, by rarity, that stand nowhere in the store."""
        return sum(self.rarities[term] for term in self.lacking) / (sum(self.rarities.values()) or 1)

    @property
    def wordiness(self) -> float:
        """Near 0 for a few words, near 1 for a pasted report."""
        return len(self.rarities) / (len(self.rarities) + 20)


def rarity(holders: int, among: int) -> float:
    return math.log(1 + (max(among - holders, 0) + 0.5) / (holders + 0.5))


def plain(text: str) -> str:
    """The form in which a phrase is looked for."""
    return " ".join(folded(text).replace("’", "'").split())


def read_query(
    connection: Connection,
    catalog: Catalog,
    text: str,
    now: datetime,
    *,
    words_only: bool,
    frequencies: Frequencies | None = None,
) -> Query:
    """`frequencies` counts the passages that hold each term, by default among all of the store's."""
    frequencies = frequencies or partial(index.frequencies, connection)
    if len(text) > MAX_QUERY:  # a log's first and last lines are the ones that tell
        text = f"{text[: MAX_QUERY // 2]}\n{text[-MAX_QUERY // 2 :]}"
    text = _TRACE_FRAMING.sub(r"\1 ", text).strip()
    typed = len(text) <= TYPED_LENGTH
    words = tokens(text)
    named = {word: codes for word in words if (codes := catalog.names.get(_name(word)))} if typed else {}
    # A speaker's name says whose turn is wanted. It stands mostly in the turns of whoever speaks to them.
    if any(token_terms(word) for word in words if word not in named):
        words = [word for word in words if word not in named]

    repeats = Counter(term for word in words for term in token_terms(word))
    holders = frequencies(list(repeats))
    headline = set(terms_of(" ".join([text.partition("\n")[0], *_ERROR_LINE.findall(text)[-1:]])))
    weights = {
        term: (HEADLINE_WEIGHT if term in headline else 1) * count / (count + REPEAT_SATURATION)
        for term, count in repeats.items()
    }
    mistyped = set()
    if typed and not words_only:
        for word, term in corrections(frequencies, _misspelt(words, holders)).items():
            weights.setdefault(term, weights[token_terms(word)[0]] * CORRECTED_WEIGHT)
            holders |= frequencies([term])
            mistyped.add(token_terms(word)[0])
    weights = {term: weight for term, weight in weights.items() if term not in mistyped}
    rarities = {term: rarity(holders.get(term, 0), catalog.count) for term in weights}

    phrases = [
        phrase for quoted in _PHRASE.findall(text)[:MOST_PHRASES] if typed and (phrase := plain(quoted))
    ]
    return Query(
        text=text,
        now=now,
        weights=_affordable(weights, rarities, holders),
        rarities=rarities,
        passages=catalog.count,
        lacking=weights.keys() - holders.keys(),
        meaning=None if words_only or not words else _meaning(words[:MOST_WORDS_MEANT], rarities),
        phrases=phrases,
        only_phrases=bool(phrases) and not tokens(_PHRASE.sub("", text)),
        speakers={code for codes in named.values() for code in codes},
        periods=periods_named(text, now) if typed else [],
        is_keywords=len(words) <= MOST_KEYWORDS and all(map(token_terms, words)) and "?" not in text,
        asks_when=bool(_ASKS_WHEN.match(text)),
        about_the_agent=typed and bool(_ABOUT_THE_AGENT.search(text)),
        about_the_person=typed and bool(_ABOUT_THE_PERSON.search(text)),
    )


def _name(word: str) -> str:
    return folded(word).removesuffix("'s").removesuffix("’s") if token_terms(word) else ""


def _misspelt(words: list[str], holders: dict[str, int]) -> list[str]:
    alone = (word for word in dict.fromkeys(words) if word.isalpha())
    lacking = (word for word in alone if len(terms := token_terms(word)) == 1 and terms[0] not in holders)
    return [word.lower() for word in lacking if not word_vectors.is_everyday_word(word.lower())]


def _affordable(
    weights: dict[str, float], rarities: dict[str, float], holders: dict[str, int]
) -> dict[str, float]:
    kept: dict[str, float] = {}
    left = MOST_POSTINGS
    for term in sorted(holders, key=lambda term: (-weights[term] * rarities[term], term))[:MOST_TERMS]:
        if holders[term] <= left or not kept:
            kept[term], left = weights[term], left - holders[term]
    return kept


def _meaning(words: list[str], rarities: dict[str, float]) -> Matrix:
    weights = [
        math.sqrt(max((rarities.get(term, 1) for term in token_terms(word)), default=1)) for word in words
    ]
    return word_vectors.embed_weighted(words, weights)
