"""Decide whether anything is worth saying unasked. Loosely related text leaves an agent worse off."""

import re

from backstory.recall.searcher import Ranked
from backstory.recall.terms import terms_of
from backstory.recall.updates import lifted
from backstory.recall.vectors import Matrix

# Strengths: about 1 is a text that answers, in other words. docs/suggest.md has how these were set.
WORTH_SAYING = 1.1
# Once something is worth saying, what goes with it may be weaker by this much.
COMPANY = 0.25
OTHER_PROJECT = 0.25
# In the middle of a task nearly every prompt resembles earlier work, and the agent has its own context.
MID_TASK = 0.3
TERSE = 0.3

# What people say to steer any task. It matches a hundred earlier prompts and settles nothing.
_STEERING_WORDS = """
yes yeah yep no nope ok okay sure fine good great nice perfect cool thanks thank please sorry hmm hi hello hey
go ahead continue proceed carry keep going next stop wait undo revert retry try redo done finish right wrong
looks sounds seems works working lgtm let lets make get take look see check show tell say mean think know want
need like one two first second last thing things something everything anything else rest way still now well
run rerun test tests lint build fix error errors fail failing failure issue issues problem commit push pull pr
merge rebase branch main review change changes changed update add remove delete use file files code option
plan
"""
_STEERING = frozenset(terms_of(_STEERING_WORDS))
_ASKS = re.compile(r"[?？]|^\W*(?:what|why|how|where|which|who|when)\b", re.IGNORECASE)
_LOOKS_BACK = re.compile(
    r"\b(?:remind me|remember|last (?:time|week|month)|earlier|previously|yesterday|seen (?:this|that)"
    r"|(?:did|didn't|have|had) (?:we|i)|(?:why|how|where) (?:do|don't) we"
    r"|(?:we|i) (?:decided|agreed|said|chose))\b",
    re.IGNORECASE,
)


def subject_terms(prompt: str) -> set[str]:
    """The terms that say what a prompt is about. A slash command's name is not one."""
    terms = set(terms_of(re.sub(r"^\s*/[\w:-]+(?=\s|$)", "", prompt))) - _STEERING
    return {term for term in terms if not (term.isdigit() and len(term) < 3)}


def bar(prompt: str, *, mid_task: bool, is_note: bool) -> float:
    """Return the strength that a match must have. A note was saved in order to be recalled."""
    if is_note or _LOOKS_BACK.search(prompt):
        return WORTH_SAYING
    terse = len(subject_terms(prompt)) < 3 and not _ASKS.search(prompt)
    return WORTH_SAYING + MID_TASK * mid_task + TERSE * terse


def strengths(ranked: Ranked) -> Matrix:
    """How surely each candidate is about the query. A score only orders; this compares across queries."""
    strength = ranked.nearness + 0.6 * ranked.candidates.held_nearby - 0.4 * ranked.query.unheard_of
    return lifted(strength.astype("float32"), ranked.updates)
