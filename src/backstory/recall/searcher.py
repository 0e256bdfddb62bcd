"""Search one store: candidates by words and coarse meaning, then a closer look at the best of them."""

import threading
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from backstory.model.errors import ModelError
from backstory.model.scopes import Caller
from backstory.recall import word_vectors
from backstory.recall.catalog import Catalog, Ids
from backstory.recall.filters import Filters, allowed_passages
from backstory.recall.fine_meaning import fine_vectors
from backstory.recall.meanings import Meanings
from backstory.recall.models import Models
from backstory.recall.postings import Postings
from backstory.recall.query import Query, plain, read_query
from backstory.recall.ranking import score
from backstory.recall.signals import Candidates, Scene, Standpoint
from backstory.recall.terms import terms_of
from backstory.recall.vectors import Matrix, best
from backstory.recall.word_match import WordMatch
from backstory.store.database import CHANGES, Store, counter
from backstory.store.found import read_found

REFINED = 32
RERANKED = 20
MOST_READ_FOR_PHRASES = 400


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
    query: Query
    candidates: Candidates
    scores: Matrix
    fine: Matrix | None
    """The transformer's cosine for the best candidates, NaN for the rest. None without a model."""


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
        self._allowed: tuple[tuple[int, Caller, Filters], NDArray[np.bool_]] | None = None

    def warm(self) -> None:
        """Load now what the first search would wait for."""
        with self._lock, self._store.read() as connection:
            self._catch_up(connection)
        if not self.models.words_only:
            word_vectors.embed([""])
        self.models.encoder()

    def rank(self, connection: Connection, request: Request) -> Ranked | None:
        """None where nothing matches. The connection's snapshot must not have been read from yet."""
        # The snapshot begins with the first read, so under the lock it is never older than the arrays.
        with self._lock:
            self._catch_up(connection)
            found = self._candidates(connection, request)
        if found is None:
            return None
        query, candidates = found
        fine = None
        try:
            fine = self._refine(connection, query, candidates)
            self._rerank(connection, query, candidates)
        except ModelError as error:
            self.models.do_without(error)
        return Ranked(query, candidates, score(candidates.signals), fine)

    def _catch_up(self, connection: Connection) -> None:
        revision = counter(connection, CHANGES)
        if revision == self._revision:
            return
        try:
            known = self._catalog.last_id
            removed = self._catalog.catch_up(connection, self._revision)
            self._postings.catch_up(connection, known, self._catalog.last_id)
            if not self.models.words_only:
                self._meanings.catch_up(connection, removed)
        except BaseException:
            self._reset()  # arrays that are half up to date would stay wrong
            raise
        self._revision = revision

    def _candidates(self, connection: Connection, request: Request) -> tuple[Query, Candidates] | None:
        catalog = self._catalog
        view = (self._revision, request.caller, request.filters)
        if self._allowed is None or self._allowed[0] != view:
            self._allowed = view, allowed_passages(connection, catalog, request.caller, request.filters)
        allowed = self._allowed[1]
        query = read_query(connection, catalog, request.text, request.now, words_only=self.models.words_only)
        match = WordMatch(connection, catalog, self._postings, query)
        scene = Scene(catalog, self._meanings, match, query, request.standpoint)
        items = scene.pool(allowed, 2 * request.limit)
        quoting = [self._quoting(connection, match, phrase, allowed, items) for phrase in query.phrases]
        for holders in quoting:
            match.passages[holders] += match.passages.max() / 2  # so that the excerpt is the one that quotes
        quoting = [catalog.passages.item[holders] for holders in quoting]
        items = np.unique(np.concatenate([items[:0] if query.only_phrases else items, *quoting]))
        if not len(items):
            return None
        candidates = scene.measure(items)
        if quoting:
            candidates.signals["phrase"] = np.mean([np.isin(items, its) for its in quoting], 0, np.float32)
        return query, candidates

    def _quoting(
        self, connection: Connection, match: WordMatch, phrase: str, allowed: NDArray[np.bool_], pool: Ids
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

    def _refine(self, connection: Connection, query: Query, candidates: Candidates) -> Matrix | None:
        if (encoder := self.models.encoder()) is None:
            return None
        settings = self.models.settings.embedding
        top = best(score(candidates.signals), REFINED)
        ids = candidates.passages[top].tolist()
        vectors = fine_vectors(self._store, connection, encoder, settings.passage_prefix, ids)
        cosines = vectors @ encoder.embed([settings.query_prefix + query.text])[0]
        fine = np.full(len(candidates.items), np.nan, np.float32)
        fine[top] = cosines
        candidates.signals["fine_meaning"] = np.nan_to_num(fine - cosines.min())
        return fine

    def _rerank(self, connection: Connection, query: Query, candidates: Candidates) -> None:
        if reranker := self.models.reranker():
            top = best(score(candidates.signals), RERANKED)
            found = read_found(connection, ids := candidates.passages[top].tolist())
            logits = reranker.judge(query.text, [found[id].text for id in ids])
            candidates.signals["reranker"] = np.zeros(len(candidates.items), np.float32)
            candidates.signals["reranker"][top] = (logits - logits.min()) / (np.ptp(logits) or 1)
