"""Turn a ranking into hits: relevant, current, distinct and short."""

import re
from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.recall.ranking import contributions
from backstory.recall.searcher import Ranked
from backstory.recall.terms import folded, tokens
from backstory.store.found import Found, first_passage_of_note, read_found
from backstory.store.notes import find_note

EXCERPT_LENGTH = 600
# With no word of the query in or beside it, a hit must be at least this near in meaning.
LEAST_FINE_COSINE = 0.18
LEAST_COARSE_COSINE = 0.15
SAME_WORDS = 0.9

_CHANGES_THE_SENSE = re.compile(r"\d|^(?:no|not|never)$|n['’]t$")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


def hits_of(
    connection: Connection, caller: Caller, ranked: Ranked, limit: int, *, explain: bool
) -> list[Hit]:
    parts = contributions(ranked.candidates.signals) if explain else {}
    return [
        Hit(
            id=found.key,
            kind=found.kind,
            text=excerpt(found),
            time=found.time,
            project=found.project,
            score=round(float(ranked.scores[place]), 4),
            session=found.session,
            source_id=found.source_id,
            client=found.client,
            speaker=found.speaker,
            signals={name: round(float(its[place]), 4) for name, its in parts.items()} if explain else None,
        )
        for place, found in distinct(connection, caller, ranked, limit)
    ]


def distinct(connection: Connection, caller: Caller, ranked: Ranked, limit: int) -> list[tuple[int, Found]]:
    """Return the best candidates by their places in the ranking's arrays, without near-duplicates."""
    kept: dict[str, tuple[int, Found]] = {}
    seen: list[tuple[Found, frozenset[str]]] = []
    for place, found in _in_order(connection, caller, ranked, limit):
        if len(kept) == limit:
            break
        words = frozenset(tokens(folded(found.before + found.text + found.after)))
        # Copies score alike, so they are near each other in the order.
        if found.key not in kept and not any(_same(found, words, *other) for other in seen[-50:]):
            kept[found.key] = (place, found)
            seen.append((found, words))
    return list(kept.values())


def _in_order(
    connection: Connection, caller: Caller, ranked: Ranked, limit: int
) -> Iterator[tuple[int, Found]]:
    candidates = ranked.candidates
    near = candidates.meaning >= LEAST_COARSE_COSINE
    if ranked.fine is not None:
        near = np.where(np.isnan(ranked.fine), near, ranked.fine >= LEAST_FINE_COSINE)
    asked_for = sum(candidates.signals.get(name, 0) for name in ("phrase", "speaker")) > 0
    relevant = (candidates.words > 0) | near | asked_for | (candidates.signals["time"] >= 0.75)
    # Of equals, the newer leads.
    order = np.lexsort((-candidates.items, -ranked.scores))
    order = order[relevant[order]]
    for start in range(0, len(order), limit + 4):
        places = order[start : start + limit + 4]
        read = read_found(connection, candidates.passages[places].tolist())
        for place in places.tolist():
            if found := _current(connection, caller, read[candidates.passages[place]]):
                yield place, found


def _current(connection: Connection, caller: Caller, found: Found) -> Found | None:
    """A match on a superseded note leads to the end of its chain."""
    if found.status != "superseded":
        return found
    note = find_note(connection, caller, found.key)
    while note and note.superseded_by:
        note = find_note(connection, caller, note.superseded_by)
    first = first_passage_of_note(connection, note.id) if note and note.status == "current" else None
    return read_found(connection, [first])[first] if first else None


def _same(found: Found, words: frozenset[str], other: Found, its_words: frozenset[str]) -> bool:
    if (found.kind, found.project) != (other.kind, other.project):
        return False
    shared = len(words & its_words)
    if shared < SAME_WORDS * (len(words) + len(its_words) - shared):
        return False
    return not any(_CHANGES_THE_SENSE.search(word) for word in words ^ its_words)


def excerpt(found: Found, length: int = EXCERPT_LENGTH) -> str:
    """Return the passage, with as many whole sentences around it as fit. Answers tend to follow."""
    room = max(length - len(found.text), 0)
    after = found.after
    if len(after) > room:
        after = after[: max((end.end() for end in _SENTENCE_END.finditer(after, 0, room)), default=0)]
    before, room = found.before, room - len(after)
    if len(before) > room:
        start = _SENTENCE_END.search(before, len(before) - room)
        before = before[start.end() :] if start else ""
    return (before + found.text + after).strip()[:length]
