"""Search one store: candidates by words and coarse meaning, then a closer look at the best of them."""

import threading
from dataclasses import dataclass
from datetime import datetime
from functools import partial

import numpy as np
from sqlalchemy import Connection

from backstory.model.errors import ModelError
from backstory.model.scopes import Caller
from backstory.recall import word_vectors
from backstory.recall.catalog import Catalog, Ids
from backstory.recall.filters import Filters, Mask, allowed_history, allowed_notes, hidden_passages
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.meanings import Meanings
from backstory.recall.models import Models
from backstory.recall.postings import Postings
from backstory.recall.query import Query, plain, read_query
from backstory.recall.ranking import contributions, crowding, total
from backstory.recall.scene import Scene, Standpoint
from backstory.recall.signals import Candidates, Signals, measure
from backstory.recall.terms import terms_of
from backstory.recall.updates import Update, find_updates, lifted
from backstory.recall.vectors import COARSE_TO_NEARNESS, Matrix, best, best_of_group, of_best
from backstory.recall.word_match import WordMatch
from backstory.store import index
from backstory.store.changes import removed_since
from backstory.store.database import CHANGES, Store, counter
from backstory.store.found import read_found

REFINED = 64
SPREAD = 0.75
RERANKED = 20
FAIR_NEARNESS = 0.4
MOST_READ_FOR_PHRASES = 400
MOST_RECOUNTED = 2000


@dataclass(frozen=True, slots=True)
class Request:
    text: str
    caller: Caller
    now: datetime
    standpoint: Standpoint
    filters: Filters
    limit: int = 10


@dataclass(frozen=True, slots=True)
class Ranked:
    request: Request
    query: Query
    candidates: Candidates
    contributions: Signals
    scores: Matrix
    nearness: Matrix
    """To the query, as `FineMeaning.scaled` gives it. Without a transformer it is an estimate."""
    updates: list[Update]


class Searcher:
    """Keeps the arrays that ranking reads in step with the store. Threads may share it."""

    def __init__(self, store: Store, models: Models) -> None:
        self._store, self.models = store, models
        self._lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self._catalog, self._postings = Catalog(), Postings()
        self._meanings = Meanings(self._catalog)
        self._revision = 0
        self._allowed: tuple[object, Mask] | None = None
        self._hidden: tuple[object, Mask] | None = None

    def warm(self) -> None:
        """Load now what the first search would wait for."""
        with self._lock, self._store.read() as connection:
            self._catch_up(connection)
        if not self.models.words_only:
            word_vectors.embed([""])
        try:
            self.models.fine()
        except ModelError as error:
            self.models.do_without(error)

    def rank(self, connection: Connection, request: Request) -> Ranked | None:
        """None where nothing matches. The connection's snapshot must not have been read from yet."""
        # The snapshot begins with the first read, so under the lock it is never older than the arrays.
        with self._lock:
            self._catch_up(connection)
            self._meanings.connection = connection
            found = self._candidates(connection, request)
        if found is None:
            return None
        query, candidates = found
        nearness = np.maximum(COARSE_TO_NEARNESS * candidates.cosines, 0.8 * candidates.held)
        updates: list[Update] = []
        try:
            if fine := self.models.fine():
                nearness, updates = self._refine(connection, fine, query, candidates)
            self._rerank(connection, query, candidates)
        except ModelError as error:
            self.models.do_without(error)
        parts = contributions(candidates.signals, candidates.sessions)
        if updates:
            parts["newer"] = lifted(total(parts), updates, by=0.01) - total(parts)
        return Ranked(request, query, candidates, parts, total(parts), nearness, updates)

    def _catch_up(self, connection: Connection) -> None:
        revision = counter(connection, CHANGES)
        if revision == self._revision:
            return
        if revision < self._revision:  # the database was restored, or a standby took over
            self._reset()
        try:
            removed = self._catalog.holding(
                removed_since(connection, self._revision) if self._revision else []
            )
            if self._catalog.passages.turn[removed].any():  # its neighbours now follow each other
                self._reset()
                removed = removed[:0]
            known = self._catalog.last_id
            self._catalog.catch_up(connection, self._revision, removed)
            self._postings.catch_up(connection, known, self._catalog.last_id)
            if not self.models.words_only:
                self._meanings.catch_up(connection, removed)
        except BaseException:
            self._reset()  # arrays that are half up to date would stay wrong
            raise
        self._revision = revision

    def _allowed_for(self, connection: Connection, request: Request) -> Mask:
        catalog, caller, filters = self._catalog, request.caller, request.filters
        expired = np.count_nonzero(catalog.notes.expires <= request.now.timestamp() * 1e6)
        view = (self._revision, expired, caller, filters)
        if self._allowed is None or self._allowed[0] != view:
            notes = allowed_notes(connection, catalog, caller, filters, request.now)
            self._allowed = view, notes | allowed_history(connection, catalog, caller, filters)
        return self._allowed[1]

    def _frequencies(self, connection: Connection, caller: Caller, terms: list[str]) -> dict[str, int]:
        """Hidden passages do not count for a rare word, or spelling and scores would tell who wrote it."""
        if self._hidden is None or self._hidden[0] != (self._revision, caller):
            # A removed passage lingers in the postings, but is no longer counted by the store.
            hidden = hidden_passages(connection, self._catalog, caller) & self._catalog.passages.alive
            self._hidden = (self._revision, caller), hidden
        counts, hidden = index.frequencies(connection, terms), self._hidden[1]
        if most := np.count_nonzero(hidden):
            rare = [term for term, count in counts.items() if count <= most + MOST_RECOUNTED]
            for term, posting in self._postings.of(connection, rare).items():
                counts[term] -= int(np.count_nonzero(hidden[posting.passages]))
        return {term: count for term, count in counts.items() if count}

    def _candidates(self, connection: Connection, request: Request) -> tuple[Query, Candidates] | None:
        catalog = self._catalog
        allowed = self._allowed_for(connection, request)
        query = read_query(
            connection,
            catalog,
            request.text,
            request.now,
            words_only=self.models.words_only,
            frequencies=partial(self._frequencies, connection, request.caller),
        )
        match = WordMatch(connection, catalog, self._postings, query)
        meaning = None if query.meaning is None else self._meanings.centred(query.meaning)
        scene = Scene(catalog, self._meanings, match, query, request.standpoint, meaning)
        items = scene.pool(allowed, 2 * request.limit)
        quoting = [self._quoting(connection, match, phrase, allowed, items) for phrase in query.phrases]
        for holders in quoting:
            match.passages[holders] += match.passages.max() / 2  # so that the excerpt is the one that quotes
        quoting = [catalog.passages.item[holders] for holders in quoting]
        items = np.unique(np.concatenate([items[:0] if query.only_phrases else items, *quoting]))
        if not len(items):
            return None
        candidates = measure(scene, items)
        if quoting:
            candidates.signals["phrase"] = np.mean([np.isin(items, its) for its in quoting], 0, np.float32)
        return query, candidates

    def _quoting(
        self, connection: Connection, match: WordMatch, phrase: str, allowed: Mask, pool: Ids
    ) -> Ids:
        """Return the passages in which the phrase begins."""
        if terms := terms_of(phrase):
            holding = match.holding(terms, np.flatnonzero(match.passages * allowed))
        else:
            holding = self._catalog.passages_of(pool)[0]
        ids = holding[best(match.passages[holding], MOST_READ_FOR_PHRASES)].tolist()
        texts = {
            id: found.text + found.after[: len(phrase)] for id, found in read_found(connection, ids).items()
        }
        return np.array([id for id, text in texts.items() if phrase in plain(text)], np.int64)

    def _refine(
        self, connection: Connection, fine: FineMeaning, query: Query, candidates: Candidates
    ) -> tuple[Matrix, list[Update]]:
        def vectors_of(passages: Ids) -> Matrix:
            return fine.of_passages(self._store, connection, passages.tolist())

        scores = total(contributions(candidates.signals, candidates.sessions))
        # One good turn is enough to lift its session, so many sessions get a look.
        top = best(scores - SPREAD * crowding(scores, candidates.sessions), REFINED)
        [asked] = fine.of_queries([query.text])
        nearness, signal = COARSE_TO_NEARNESS * candidates.cosines, np.zeros(len(scores), np.float32)
        nearness[top] = fine.scaled(vectors_of(candidates.passages[top]) @ asked)
        signal[top] = of_best(nearness[top] - min(nearness[top].min(), FAIR_NEARNESS), FAIR_NEARNESS)
        candidates.signals["fine_meaning"] = signal
        candidates.signals["session_fine_meaning"] = best_of_group(signal, candidates.sessions)
        scores = total(contributions(candidates.signals, candidates.sessions))
        return nearness, find_updates(connection, query, candidates, scores, fine, asked, vectors_of)

    def _rerank(self, connection: Connection, query: Query, candidates: Candidates) -> None:
        if reranker := self.models.reranker():
            top = best(total(contributions(candidates.signals, candidates.sessions)), RERANKED)
            found = read_found(connection, ids := candidates.passages[top].tolist())
            logits = reranker.judge(query.text, [found[id].text for id in ids])
            candidates.signals["reranker"] = np.zeros(len(candidates.items), np.float32)
            candidates.signals["reranker"][top] = of_best(logits - logits.min())
