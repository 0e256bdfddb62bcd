"""Turn a ranking into hits: relevant, current, distinct and short."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sqlalchemy import Connection

from backstory.model.notes import grounds
from backstory.model.results import Hit
from backstory.recall.searcher import Ranked, Request
from backstory.recall.terms import folded, token_terms, tokens
from backstory.recall.updates import lifted
from backstory.store.found import Found, first_passages, read_found
from backstory.store.notes import find_note, list_notes
from backstory.store.schema import notes

EXCERPT_LENGTH = 600
# With no word of the query in or beside it, a hit must be at least this near in meaning.
LEAST_NEARNESS = 0.3
SAME_WORDS = 0.9

_CHANGES_THE_SENSE = re.compile(r"\d|^(?:no|not|never)$|n['’]t$")
_SENTENCE_END = re.compile(r"\n|(?<=[.!?])\s|(?<=[。！？])")


def hits_of(connection: Connection, ranked: Ranked, limit: int, *, explain: bool) -> list[Hit]:
    parts, kept = ranked.contributions, dict(distinct(connection, ranked, limit))
    rivals: dict[int, list[str]] = defaultdict(list)
    for pair in ranked.updates:
        if all(place in kept and kept[place].kind != "turn" for place in pair):
            for one, other in (pair, pair[::-1]):
                rivals[one].append(kept[other].key)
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
            conflicts_with=tuple(rivals[place]),
            signals={name: round(float(its[place]), 4) for name, its in parts.items()} if explain else None,
        )
        for place, found in kept.items()
    ]


def distinct(connection: Connection, ranked: Ranked, limit: int) -> list[tuple[int, Found]]:
    """Return the best candidates by their places in the ranking's arrays, without near-duplicates."""
    kept: dict[str, tuple[int, Found]] = {}
    seen: list[tuple[Found, frozenset[str]]] = []
    for place, found in _in_order(connection, ranked, limit):
        if len(kept) == limit:
            break
        words = frozenset(tokens(folded(found.before + found.text + found.after)))
        # Copies score alike, so they are near each other in the order.
        if found.key not in kept and not any(_same(found, words, *other) for other in seen[-50:]):
            kept[found.key] = (place, found)
            seen.append((found, words))
    return list(kept.values())


def _in_order(connection: Connection, ranked: Ranked, limit: int) -> Iterator[tuple[int, Found]]:
    candidates = ranked.candidates
    near = lifted(ranked.nearness, ranked.updates) >= LEAST_NEARNESS
    asked_for = sum(candidates.signals.get(name, 0) for name in ("phrase", "speaker")) > 0
    relevant = (candidates.held_nearby > 0) | near | asked_for | (candidates.signals["time"] >= 0.75)
    # Of equals, the newer leads.
    order = np.lexsort((-candidates.items, -ranked.scores))
    order = order[relevant[order]]
    for start in range(0, len(order), limit + 4):
        places = order[start : start + limit + 4]
        read = read_found(connection, candidates.passages[places].tolist())
        for place in places.tolist():
            if found := _as_asked(connection, ranked.request, read[candidates.passages[place]]):
                yield place, found


def _as_asked(connection: Connection, request: Request, found: Found) -> Found | None:
    """A match on a superseded note leads to the end of its chain, unless the question is about the past."""
    caller, filters = request.caller, request.filters
    if found.kind != "turn" and filters.known_at:
        [then] = list_notes(connection, caller, notes.c.key == found.key, known_at=filters.known_at)
        is_same = found.text.strip() in then.text + grounds(then)
        return replace(found, before="", text=found.text if is_same else then.text, after="")
    if found.status != "superseded" or filters.looks_back:
        return found
    note, passed = find_note(connection, caller, found.key), set()
    while note and note.superseded_by and note.id not in passed:
        passed.add(note.id)
        note = find_note(connection, caller, note.superseded_by)
    if (
        note is None
        or note.seen_at(request.now).status != "current"
        or filters.kind not in (None, "note", note.kind)
    ):
        return None
    [first] = first_passages(connection, [note.id]).values()
    return read_found(connection, [first])[first]


def _same(found: Found, words: frozenset[str], other: Found, its_words: frozenset[str]) -> bool:
    if not (found.kind == other.kind == "turn" and found.project == other.project):
        return False
    shared = len(words & its_words)
    if shared < SAME_WORDS * (len(words) + len(its_words) - shared):
        return False
    # "Enabled" for "disabled" is a change of mind, however long the rest.
    if all(any(map(token_terms, own - rest)) for own, rest in ((words, its_words), (its_words, words))):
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
