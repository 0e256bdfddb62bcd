"""BM25 of one query: for each passage, for whole turns with or without their neighbours, and for sessions."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from backstory.recall.catalog import Catalog, Ids
from backstory.recall.postings import Postings
from backstory.recall.query import Query, rarity
from backstory.recall.vectors import Matrix, best

K1 = 1.2
B = 0.75


def saturated(counts: Matrix | Ids, relative_length: Matrix) -> Matrix:
    """The part of BM25 that grows with repeats and shrinks with length."""
    times = counts.astype(np.float32, copy=False)
    share: Matrix = times * (K1 + 1) / (times + K1 * (1 - B + B * relative_length))
    return share


class WordMatch:
    def __init__(self, connection: Connection, catalog: Catalog, postings: Postings, query: Query) -> None:
        self._catalog = catalog
        self._postings = postings.of(connection, query.weights)
        self.worth = np.array(
            [query.weights[term] * query.rarities[term] for term in query.weights], np.float32
        )
        self.passages = np.zeros(catalog.passages.rows, np.float32)
        self.sessions = np.zeros(catalog.sessions.rows, np.float32)

        lengths, session_of = catalog.passages.length, catalog.passages.session
        per_passage = np.float32(catalog.count / max(catalog.total_length, 1))
        per_session = np.float32(catalog.session_count / max(catalog.total_length, 1))
        for (term, posting), worth in zip(self._postings.items(), self.worth, strict=True):
            ids = posting.passages.astype(np.intp)
            self.passages[ids] += worth * saturated(
                posting.counts, lengths[ids].astype(np.float32) * per_passage
            )
            counts = np.bincount(session_of[ids], posting.counts)
            held = np.flatnonzero(counts[1:]) + 1
            weight = query.weights[term] * rarity(len(held), catalog.session_count)
            self.sessions[held] += weight * saturated(
                counts[held], catalog.sessions.length[held] * per_session
            )

    def best(self, allowed: NDArray[np.bool_], count: int) -> Ids:
        """Return the passages that match best, in no order."""
        matched = np.flatnonzero((self.passages > 0) & allowed)
        return matched[best(self.passages[matched], count)]

    def counts_in(self, items: Ids) -> Matrix:
        """Return how often each item holds each term, a row for each term."""
        bounds = (
            np.stack([items, items + self._catalog.passages.size[items]], axis=1).astype(np.int32).ravel()
        )
        counts = np.zeros((len(self._postings), len(items)), np.float32)
        for row, posting in enumerate(self._postings.values()):
            running = np.concatenate([[0], np.cumsum(posting.counts)])[
                np.searchsorted(posting.passages, bounds)
            ]
            counts[row] = running[1::2] - running[::2]
        return counts

    def holding(self, terms: list[str], among: Ids) -> Ids:
        """Return those of the passages that hold all of the terms, as far as the query kept them."""
        for term in terms:
            if posting := self._postings.get(term):
                among = among[np.isin(among, posting.passages)]
        return among
