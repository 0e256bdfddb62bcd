"""Decide whether anything is worth saying unasked. Loosely related text leaves an agent worse off."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from backstory.recall.searcher import Ranked
from backstory.recall.terms import STOP_WORDS, terms_of, token_terms, tokens
from backstory.recall.updates import lifted
from backstory.recall.vectors import Matrix

# Strengths: about 1 is a text that answers, in other words. docs/suggest.md has how these were set.
WORTH_SAYING = 1.1
# A note was saved in order to be recalled, and costs one line.
NOTE_WORTH_SAYING = 0.75
OTHER_PROJECT = 0.25
COMMAND = 0.25
# In the middle of a task nearly every prompt resembles earlier work, and the agent has its own context.
MID_TASK = 0.3
# An order needs this many words of its own subject. With fewer it is a chore, like a hundred before it.
SUBJECT_OF_AN_ORDER = 3
# In a store of fewer passages, most words are new without the subject being so.
SEASONED = 1000

# What people say in any project, to steer an agent or to give it a chore.
_ROUTINE_WORDS = """
yes yeah yep no nope ok okay sure fine good great nice perfect cool thanks thank please sorry hmm hi hello hey
go ahead continue proceed carry keep going next stop wait undo revert retry try redo done finish right wrong
looks sounds seems works working lgtm let lets make get take look see check show tell say mean think know want
need like one two first second last thing things something everything anything else rest way still now well
give help explain describe summarize summary overview new current latest better clean cleanup simplify improve
run rerun test tests unit pass lint linter format build fix error errors fail failing failure issue problem
bug commit message push pull pr description merge conflict resolve rebase branch main review comment address
feedback change update add remove delete create write implement refactor reduce duplication rename move use
file code function repo repository project option plan readme docs documentation changelog version bump
ready left remaining
"""
_ROUTINE = frozenset(terms_of(_ROUTINE_WORDS))
# What any report on any work says.
_REPORTING_WORDS = """
actually already also always another anymore around back call case correct correctly could currently detail
different either else even every exactly exist find found good instead just line maybe might must never
possible probably put really return same set since start sure than thought time without would yet able ask
claude codex diff finding changed made went got come came goes local pushed point part previous read real
"""
_VAGUE = _ROUTINE | frozenset(terms_of(_REPORTING_WORDS))
_WORD_PART = re.compile(r"[A-Z]?[a-z]+(?:'[a-z]+|\d[a-z\d]*)?|[A-Z]+(?![a-z])(?:\d[A-Z\d]*)?|[^\W\d_]+")
_POLITE_ORDER = re.compile(r"^\W*(?:\w+\W+)?(?:can|could|would|will|did) you\b", re.IGNORECASE)
_ASKS = re.compile(r"[?？]|^\W*(?:what|why|how|where|which|who|when)\b", re.IGNORECASE)
_LOOKS_BACK = re.compile(
    r"\b(?:remind me|remember|last (?:time|week|month)|earlier|previously|yesterday|seen (?:this|that)"
    r"|(?:did|didn't|have|had) (?:we|i)|(?:why|how|where) (?:do|don't) we"
    r"|(?:we|i) (?:decided|agreed|said|chose|asked|wanted))\b",
    re.IGNORECASE,
)


def subject_words(text: str) -> dict[str, str]:
    """Return the words that could name a subject, by their stems. An identifier gives its parts."""
    found: dict[str, str] = {}
    for token in tokens(text):
        for word in _WORD_PART.findall(token) if token.isascii() else [token]:
            for term in token_terms(word) if word.lower() not in STOP_WORDS else ():
                if len(term) > 1 and term not in _VAGUE:
                    found.setdefault(term, word if word.isascii() or term not in word else term)
    return found


@dataclass(frozen=True, slots=True)
class Prompt:
    subject: int
    """How many words say what it is about. An identifier or a path is enough by itself."""
    asks: bool
    looks_back: bool

    @classmethod
    def read(cls, text: str) -> Self:
        text = re.sub(r"^\s*/[\w:-]+(?=\s|$)", "", text)  # a slash command's name is no subject
        words = {token_terms(word) for word in tokens(text) if not (word.isdigit() and len(word) < 3)}
        subject = sum(
            min(len(terms), SUBJECT_OF_AN_ORDER) for terms in words if not _ROUTINE.issuperset(terms)
        )
        asks = bool(_ASKS.search(text)) and not _POLITE_ORDER.match(text)
        return cls(subject, asks, bool(_LOOKS_BACK.search(text)))

    def bar(self, *, mid_task: bool, is_note: bool) -> float:
        """Return the strength that a match must have."""
        if is_note:
            return NOTE_WORTH_SAYING
        if self.looks_back:
            return WORTH_SAYING
        if self.subject < SUBJECT_OF_AN_ORDER and not self.asks:
            return float("inf")
        return WORTH_SAYING + MID_TASK * mid_task


def strengths(ranked: Ranked) -> Matrix:
    """How surely each candidate is about the query. A score only orders; this compares across queries."""
    candidates, query = ranked.candidates, ranked.query
    novelty = query.unheard_of * min(query.passages / SEASONED, 1) * (1 - candidates.signals["note"])
    strength = ranked.nearness + 0.6 * candidates.held_nearby - 0.4 * novelty
    return lifted(strength.astype(np.float32), ranked.updates)
