"""Tell a statement that replaces an older one from one that only looks like it. Nothing is retired by this.

"Access tokens expire after an hour" is replaced by "Access tokens now last a day", and not by "Refresh tokens
expire after a day". The cues are English; in other languages only nearness and shared words count.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from backstory.recall.terms import token_terms, tokens
from backstory.recall.traits import CHANGE

# Nearness of two statements.
RELATED, CLOSE, ALL_BUT_SAME = 0.65, 1.0, 1.2
# The newer one's nearness to the question, as a share of the older one's.
AS_GOOD_AN_ANSWER = 0.65


@dataclass(frozen=True, slots=True)
class Statement:
    terms: list[str]
    """In order, without the words that only say that something changed."""
    side_by_side: list[tuple[str, str]]
    names: set[str]
    tells_of_change: bool

    @classmethod
    def of(cls, text: str) -> Self:
        rest, cues = CHANGE.subn(" the ", text.replace("-", " "))
        words = tokens(rest)
        terms = [(*token_terms(word), "")[0] for word in words]
        pairs = [(left, right) for left, right in pairwise(terms) if left and right]
        names = {term for word, term in zip(words[1:], terms[1:], strict=True) if term and not word.islower()}
        return cls(list(filter(None, terms)) or [""], pairs, names, cues > 0)

    def has(self, term: str) -> bool:
        """Also shortened or in full, as "docs" and "documentation"."""
        return any(
            own == term or (min(len(own), len(term)) >= 3 and (own.startswith(term) or term.startswith(own)))
            for own in self.terms
        )


def answers_instead(
    newer: Statement, older: Statement, asked: set[str], nearness: float, share: float
) -> bool:
    """Of two related statements, whether the newer is the one to answer with."""
    telling = {term for term in asked & set(older.terms) if not newer.has(term)}
    if not telling:
        return True
    if _is_another_kind(newer, older, telling):
        return False
    if newer.tells_of_change and nearness >= ALL_BUT_SAME:
        return True
    if _has_another_subject(newer, older, telling):
        return False
    old_values = (set(older.terms) if nearness >= CLOSE else older.names) - asked
    return share >= AS_GOOD_AN_ANSWER or (newer.tells_of_change and bool(old_values & set(newer.terms)))


def may_conflict(newer: Statement, older: Statement, nearness: float) -> bool:
    """The same with no question to say what the subject is, so with more caution."""
    if nearness < (RELATED if newer.tells_of_change else CLOSE):
        return False
    telling = {term for term in older.terms if not (newer.has(term) or term.isdigit())}
    return not (_is_another_kind(newer, older, telling) or _has_another_subject(newer, older, telling))


def _has_another_subject(newer: Statement, older: Statement, telling: set[str]) -> bool:
    return older.terms[0] in telling and not older.has(newer.terms[0])


def _is_another_kind(newer: Statement, older: Statement, telling: set[str]) -> bool:
    """As "refresh tokens" beside "access tokens"."""
    qualified = {head for qualifier, head in newer.side_by_side if not older.has(qualifier)}
    return any(qualifier in telling and head in qualified for qualifier, head in older.side_by_side)
