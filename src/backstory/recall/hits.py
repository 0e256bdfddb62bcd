"""Turn a ranking into hits: relevant, current, distinct and short."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from heapq import heappop, heappush
from operator import attrgetter
from typing import Any

import numpy as np
from sqlalchemy import Connection

from backstory.model.notes import grounds
from backstory.model.results import Hit
from backstory.recall.code_checks import Checker, Verdict
from backstory.recall.ranking import WEIGHTS, total
from backstory.recall.searcher import Ranked, Request
from backstory.recall.signals import Signals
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
_SOUND = Verdict()
_FIELDS = attrgetter(*Found.__match_args__)


@dataclass(frozen=True, slots=True)
class Checked(Found):
    verdict: Verdict = _SOUND

    @property
    def stale(self) -> tuple[str, ...]:
        return self.verdict.said


def hits_of(connection: Connection, ranked: Ranked, limit: int, *, explain: bool) -> list[Hit]:
    kept = dict(distinct(connection, ranked, limit))
    parts = ranked.contributions | _penalties(ranked, kept.items())
    scores = total(parts) if len(parts) > len(ranked.contributions) else ranked.scores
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
            score=round(float(scores[place]), 4),
            session=found.session,
            source_id=found.source_id,
            client=found.client,
            speaker=found.speaker,
            stale=found.stale,
            conflicts_with=tuple(rivals[place]),
            signals={name: round(float(its[place]), 4) for name, its in parts.items()} if explain else None,
        )
        for place, found in kept.items()
    ]


def _penalties(ranked: Ranked, kept: Iterable[tuple[int, Checked]]) -> Signals:
    parts: Signals = defaultdict(lambda: np.zeros_like(ranked.scores))
    for place, found in kept:
        for name, amount in _lowered_by(found.verdict).items():
            parts[name][place] = amount
    return dict(parts)


def _lowered_by(verdict: Verdict) -> dict[str, float]:
    signals = {"stale": verdict.stale, "unmerged": float(verdict.unmerged)}
    return {name: WEIGHTS[name] * value for name, value in signals.items() if value}


def distinct(connection: Connection, ranked: Ranked, limit: int) -> list[tuple[int, Checked]]:
    """Return the best candidates by their places in the ranking's arrays, without near-duplicates."""
    kept: dict[str, tuple[int, Checked]] = {}
    seen: list[tuple[Found, frozenset[str]]] = []
    for place, found in _stale_ones_later(ranked, _in_order(connection, ranked, limit)):
        if len(kept) == limit:
            break
        words = frozenset(tokens(folded(found.before + found.text + found.after)))
        # Copies score alike, so they are near each other in the order.
        if found.key not in kept and not any(_same(found, words, *other) for other in seen[-50:]):
            kept[found.key] = (place, found)
            seen.append((found, words))
    return list(kept.values())


def _stale_ones_later(
    ranked: Ranked, ordered: Iterator[tuple[int, Checked]]
) -> Iterator[tuple[int, Checked]]:
    """A check can only lower a score, so only the candidates that could still lead are checked."""
    waiting: list[tuple[float, int, Checked]] = []
    for place, found in ordered:
        score = float(ranked.scores[place])
        while waiting and -waiting[0][0] > score:
            yield heappop(waiting)[1:]
        if lowered := sum(_lowered_by(found.verdict).values()):
            heappush(waiting, (-(score + lowered), place, found))
        else:
            yield place, found
    yield from (one[1:] for one in sorted(waiting))


def _in_order(connection: Connection, ranked: Ranked, limit: int) -> Iterator[tuple[int, Checked]]:
    candidates, request = ranked.candidates, ranked.request
    near = lifted(ranked.nearness, ranked.updates) >= LEAST_NEARNESS
    asked_for = sum(candidates.signals.get(name, 0) for name in ("phrase", "speaker")) > 0
    relevant = (candidates.held_nearby > 0) | near | asked_for | (candidates.signals["time"] >= 0.75)
    # Of equals, the newer leads.
    order = np.lexsort((-candidates.items, -ranked.scores))
    order = order[relevant[order]]
    # Today's code says nothing of what held at an earlier time.
    checker = None if request.filters.looks_back else Checker(connection, request.caller, request.standpoint)
    for start in range(0, len(order), limit + 4):
        places = order[start : start + limit + 4].tolist()
        read = read_found(connection, candidates.passages[places].tolist())
        asked = {place: _as_asked(connection, request, read[candidates.passages[place]]) for place in places}
        batch = {place: found for place, found in asked.items() if found}
        verdicts = _verdicts(checker, batch.values()) if checker and checker.codebases else {}
        for place, found in batch.items():
            values: list[Any] = [*_FIELDS(found), verdicts.get(found.key, _SOUND)]
            yield place, Checked(*values)


def _verdicts(checker: Checker, batch: Collection[Found]) -> dict[str, Verdict]:
    turns = checker.of_turns({found.key: excerpt(found) for found in batch if found.kind == "turn"})
    return turns | checker.of_notes([found.key for found in batch if found.kind != "turn"])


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
