"""Join notes that say the same, and keep every sentence that only one of them has."""

import re
from dataclasses import replace

from backstory.dream.claims import Claim, claim_of, without_reason
from backstory.dream.dates import words_of
from backstory.dream.dates.phrases import RELATIVE
from backstory.dream.prose import masked, sentences
from backstory.model.notes import Note
from backstory.recall.terms import STOP_WORDS, terms_of, tokens
from backstory.recall.traits import CHANGE

LONGEST = 4000
_LIMITS = re.compile(
    r"\b(?:only|except|unless|but|however|until|if|when|not|no|never|cannot|wrong|false|outdated|obsolete)\b"
    r"|n['’]t\b",
    re.IGNORECASE,
)
_LIST_OR_BLOCK = re.compile(r"^[^\S\n]*(?:\d+[.)] |#|\||```|~~~)|:[ \t]*$", re.MULTILINE)


def opening_of(text: str) -> Claim:
    """What a note is looked up by: those that say the same begin with the same claim."""
    return claim_of(without_reason(next(iter(sentences(text[:LONGEST])), "")))


def merged(kept: Note, other: Note) -> Note | None:
    """Return `kept` with all that `other` adds, or None if they may not say the same."""
    if (
        opening_of(kept.text) != opening_of(other.text)
        or kept.expires != other.expires
        or other.subject not in (None, kept.subject)
        # "Today" in two notes may be two days.
        or (kept.time.date() != other.time.date() and RELATIVE.search(masked(words_of(other))))
    ):
        return None
    if (text := _joined(kept.text, other.text)) is None:
        return None
    joined = replace(
        kept,
        text=text,
        reasons=_union(kept.reasons, other.reasons),
        rejected=_union(kept.rejected, other.rejected),
        evidence=tuple(dict.fromkeys(kept.evidence + other.evidence)),
    )
    return joined if says_all_of(joined, kept) and says_all_of(joined, other) else None


def says_all_of(kept: Note, other: Note) -> bool:
    ours = sentences(kept.text)
    said = {claim_of(one) for one in [*ours, *map(without_reason, ours)]}
    return (
        said.issuperset(map(claim_of, sentences(other.text)))
        and _union(kept.reasons, other.reasons) == kept.reasons
        and _union(kept.rejected, other.rejected) == kept.rejected
    )


def _union(kept: tuple[str, ...], other: tuple[str, ...]) -> tuple[str, ...]:
    known = set(map(claim_of, kept))
    return kept + tuple(one for one in other if claim_of(one) not in known)


def _joined(kept: str, other: str) -> str | None:
    if kept == other:
        return kept
    if max(len(kept), len(other)) > LONGEST or not opening_of(kept):
        return None
    ours, theirs = sentences(kept), sentences(other)
    our_claims, their_claims = list(map(claim_of, ours)), list(map(claim_of, theirs))
    if our_claims == their_claims:
        return kept
    # Steps and sections take their sense from their place, and a title makes no claim.
    if _LIST_OR_BLOCK.search(f"{kept}\n{other}") or len(opening_of(kept)) < 2:
        return None
    if [one for one in our_claims if one in their_claims] != [
        one for one in their_claims if one in our_claims
    ]:
        return None
    only_ours = [one for one in ours[1:] if claim_of(one) not in their_claims]
    only_theirs = [one for one in theirs[1:] if claim_of(one) not in our_claims]
    if _may_disagree(" ".join(only_ours), " ".join(only_theirs)):
        return None
    if their_claims[0] not in (our_claims[0], opening_of(other)):  # it gives a reason of its own
        if our_claims[0] == opening_of(kept):
            kept = kept.replace(ours[0], _ended(theirs[0]), 1)
        else:
            only_theirs.insert(0, theirs[0])
    if not only_theirs:
        return kept
    gap = (
        " "
        if "\n" not in kept + other and all(_ended(one)[-1] in ".!。" for one in [kept, *only_theirs])
        else "\n"
    )
    return gap.join([_ended(kept), *map(_ended, only_theirs)])


def _may_disagree(ours: str, theirs: str) -> bool:
    """Of the sentences that only one note has: they may limit the rest, or give one thing two values."""
    both = f"{ours} {theirs}"
    if _LIMITS.search(both) or CHANGE.search(both):
        return True
    return bool(set(terms_of(ours)) & set(terms_of(theirs))) or (_has_value(ours) and _has_value(theirs))


def _has_value(text: str) -> bool:
    words = [word for word in tokens(text) if word.lower() not in STOP_WORDS]
    return "`" in text or any(not (word.isalpha() and word.islower()) for word in words)


def _ended(text: str) -> str:
    return f"{text}." if text[-1].isalnum() and text.split()[-1].isalnum() else text
