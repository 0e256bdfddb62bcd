"""Tell a statement that replaces an older one from one that only looks like it. Nothing is retired by this.

"Access tokens expire after an hour" is replaced by "Access tokens now last a day", and not by "Refresh tokens
expire after a day". The cues are English; in other languages only nearness and shared words count.
"""

from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Self

from backstory.recall.terms import terms_of, token_terms, tokens
from backstory.recall.traits import CHANGE

# Nearness of two statements.
RELATED, CLOSE = 0.65, 1.0
# A question that repeats one of these from the older statement has not singled it out.
_LIGHT_VERBS = frozenset(terms_of("go goes use run live get last need allow keep kept make take"))
# By `python -m bench.fit_updates`.
WEIGHTS = {
    "base": -8.4,
    "share": 4.9,
    "nearness": 2.8,
    "shared_terms": 1.9,
    "tells_of_change": 2.4,
    "names_the_old_value": 2.6,
    "asked_for_the_old_ending": -2.0,
    "fills_the_slot_otherwise": -4.4,
    "has_another_subject": -2.8,
    "is_another_kind": -2.2,
}


@dataclass(frozen=True, slots=True)
class Statement:
    words: list[str]
    terms: list[str]
    """In order, without the words that only say that something changed."""
    side_by_side: list[tuple[str, str]]
    values: set[str]
    """Names and numbers."""
    tells_of_change: bool

    @classmethod
    def of(cls, text: str) -> Self:
        rest, cues = CHANGE.subn(" the ", text.replace("-", " "))
        words = tokens(rest)
        terms = [(*token_terms(word), "")[0] for word in words]
        pairs = [(left, right) for left, right in pairwise(terms) if left and right]
        values = {term for word, term in list(zip(words, terms, strict=True))[1:] if _is_value(word)}
        return cls(tokens(text.lower()), list(filter(None, terms)) or [""], pairs, values - {""}, cues > 0)

    def has(self, term: str) -> bool:
        """Also shortened or in full, as "docs" and "documentation"."""
        return term in self.terms or any(_shortens(own, term) or _shortens(term, own) for own in self.terms)


def _is_value(word: str) -> bool:
    return not (word.isalpha() and word.islower())


def _shortens(short: str, full: str) -> bool:
    """Anything much longer is an identifier that merely begins with the word."""
    return len(short) >= 3 and len(full) <= 10 and full.startswith(short)


def odds_of_update(signs: dict[str, float]) -> float:
    """Return the log-odds that the newer of two related statements is the one to answer with."""
    return sum(WEIGHTS[name] * value for name, value in signs.items())


def signs_of_update(
    newer: Statement, older: Statement, asked: set[str], nearness: float, share: float
) -> dict[str, float]:
    """`share` is the newer one's nearness to the question over the older one's."""
    shared = {term for term in older.terms if newer.has(term)}
    # The question's words that only the older one has.
    telling = asked & set(older.terms) - _LIGHT_VERBS - shared
    return {
        "base": 1,
        "share": min(share, 1.1),
        "nearness": min(nearness, 1.3),
        "shared_terms": min(len(shared), 2),
        "tells_of_change": newer.tells_of_change,
        "names_the_old_value": bool(older.values & set(newer.terms) - asked),
        "asked_for_the_old_ending": older.terms[-1] in telling,
        "fills_the_slot_otherwise": _fills_the_slot_otherwise(newer, older, telling),
        "has_another_subject": _has_another_subject(newer, older, telling),
        "is_another_kind": _is_another_kind(newer, older, telling),
    }


def may_conflict(newer: Statement, older: Statement, nearness: float) -> bool:
    """The same with no question to say what the subject is, so with more caution."""
    if nearness < (RELATED if newer.tells_of_change else CLOSE):
        return False
    telling = {term for term in older.terms if not (newer.has(term) or term.isdigit())}
    return not (_is_another_kind(newer, older, telling) or _has_another_subject(newer, older, telling))


def _fills_the_slot_otherwise(newer: Statement, older: Statement, telling: set[str]) -> bool:
    """As "on Ubuntu, install it" beside "on macOS, install it"."""
    edits = SequenceMatcher(None, older.words, newer.words).get_opcodes() if telling else []
    return any(
        edit == "replace"
        and end - start <= 2
        and until - since <= 2
        and telling & set(terms_of(" ".join(older.words[start:end])))
        for edit, start, end, since, until in edits
    )


def _has_another_subject(newer: Statement, older: Statement, telling: set[str]) -> bool:
    return older.terms[0] in telling and not older.has(newer.terms[0])


def _is_another_kind(newer: Statement, older: Statement, telling: set[str]) -> bool:
    """As "refresh tokens" beside "access tokens"."""
    qualified = {head for qualifier, head in newer.side_by_side if not older.has(qualifier)}
    return any(qualifier in telling and head in qualified for qualifier, head in older.side_by_side)
