"""The coarse vector of every passage, in memory, and the search for the nearest."""

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection

from backstory.recall.catalog import Catalog, Ids, with_room
from backstory.recall.indexing import EMBEDDED
from backstory.recall.vectors import Matrix, best, unit
from backstory.recall.word_vectors import MODEL, WIDTH
from backstory.store import changes
from backstory.store.backend import backend_of
from backstory.store.database import counter

# Past this many passages, their signs alone choose the few whose vectors are compared.
MOST_COMPARED = 6000
SIFTED = 1500
# An index knows no filter. Where that leaves less than this share, scanning what it leaves is surer.
LEAST_SHARE_FOR_INDEX = 0.25
_SIFT_STEP = 32_768  # rows whose working arrays fit a processor's cache
# A small store's mean is mostly its subject, not the drift that all texts share.
_MEAN_PRIOR = 30


class Meanings:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog, self._upto, self._count = catalog, 0, 0
        self._bytes = np.zeros((1, WIDTH), np.int8)
        self._scale = np.zeros(1, np.float32)
        self._signs = [np.zeros(1, np.uint64) for _ in range(WIDTH // 64)]
        self._session_sums = np.zeros((1, WIDTH), np.float32)
        self._session_counts = np.zeros(1, np.float32)
        self._sum = np.zeros(WIDTH, np.float64)
        self.connection: Connection | None = None
        """That of the search under way, through which the database's index is asked."""

    def catch_up(self, connection: Connection, removed: Ids) -> None:
        rows, sessions = self._catalog.passages.rows, self._catalog.sessions.rows
        self._bytes, self._scale = with_room(self._bytes, rows), with_room(self._scale, rows)
        self._signs = [with_room(column, rows) for column in self._signs]
        self._session_sums = with_room(self._session_sums, sessions)
        self._session_counts = with_room(self._session_counts, sessions)

        self._tally(removed[self._scale[removed] > 0], -1)
        self._bytes[removed], self._scale[removed] = 0, 0
        upto = counter(connection, EMBEDDED)
        for piece in changes.new_vectors(connection, MODEL, self._upto, upto):
            listed, data = zip(*piece, strict=True)
            ids, vectors = np.array(listed), np.frombuffer(b"".join(data), np.int8).reshape(-1, WIDTH)
            self._bytes[ids] = vectors
            self._scale[ids] = 1 / np.maximum(np.linalg.norm(vectors.astype(np.float32), axis=1), 1)
            for column, bits in zip(self._signs, _signs(vectors).T, strict=True):
                column[ids] = bits
            self._tally(ids, 1)
        self._upto = upto

    def _tally(self, ids: Ids, sign: int) -> None:
        if not len(ids):
            return
        vectors, sessions = self._vectors(ids) * np.float32(sign), self._catalog.passages.session[ids]
        runs = np.flatnonzero(np.diff(sessions, prepend=-1))
        np.add.at(self._session_sums, sessions[runs], np.add.reduceat(vectors, runs))
        np.add.at(self._session_counts, sessions, sign)
        self._sum += vectors.sum(axis=0)
        self._count += sign * len(ids)

    def _vectors(self, ids: Ids) -> Matrix:
        vectors: Matrix = self._bytes[ids] * self._scale[ids, None]
        return vectors

    @property
    def _mean(self) -> Matrix:
        return (self._sum / (self._count + _MEAN_PRIOR)).astype(np.float32)

    def centred(self, vector: Matrix) -> Matrix:
        """Without what all of the store's texts have in common."""
        return unit(vector - self._mean)

    def of_passage(self, id: int) -> Matrix:
        return self.centred(self._vectors(np.array([id]))[0])

    def cosines(self, query: Matrix, ids: Ids) -> Matrix:
        """Between a centred query and these passages, centred; 0 for a passage with no vector yet."""
        mean, scale = self._mean, self._scale[ids]
        along, shared = (self._bytes[ids].astype(np.float32) @ np.stack([query, mean], axis=1)).T * scale
        norms = np.sqrt(np.maximum(1 - 2 * shared + mean @ mean, 1e-6))
        return np.where(scale > 0, (along - mean @ query) / norms, np.float32(0))

    def session_cosines(self, query: Matrix, sessions: Ids) -> Matrix:
        distinct, places = np.unique(sessions, return_inverse=True)
        centred = self._session_sums[distinct] - self._session_counts[distinct, None] * self._mean
        cosines: Matrix = (unit(centred) @ query)[places]
        return cosines

    def nearest(self, query: Matrix, allowed: NDArray[np.bool_], count: int) -> tuple[Ids, Matrix]:
        """Return passages in no order, with their cosines."""
        few = np.count_nonzero(allowed) <= MOST_COMPARED
        ids = np.flatnonzero(allowed) if few else self._shortlist(query, allowed)
        cosines = self.cosines(query, ids)
        top = best(cosines, count)
        return ids[top], cosines[top]

    def _shortlist(self, query: Matrix, allowed: NDArray[np.bool_]) -> Ids:
        share = np.count_nonzero(allowed) / self._catalog.count
        if self.connection is not None and share >= LEAST_SHARE_FOR_INDEX:
            near = backend_of(self.connection).nearest(self.connection, query > 0, round(SIFTED / share))
            # The filter may bar just what lies near the query.
            if near is not None and np.count_nonzero(allowed[near]) >= SIFTED // 2:
                return np.compress(allowed[near], near)
        return self._sift(query, allowed)

    def _sift(self, query: Matrix, allowed: NDArray[np.bool_]) -> Ids:
        """Return the passages whose signs agree most with the query's."""
        [signs] = _signs(query[None])
        distances = np.empty(len(allowed), np.uint8)
        for start in range(0, len(allowed), _SIFT_STEP):
            rows = slice(start, min(start + _SIFT_STEP, len(allowed)))
            part = distances[rows]
            np.multiply(~allowed[rows], 255, out=part, dtype=np.uint8, casting="unsafe")
            part |= sum(
                np.bitwise_count(column[rows] ^ bits) for column, bits in zip(self._signs, signs, strict=True)
            )
        # A sample gives the cut-off far sooner than a partition of everything would.
        stride = 1 + len(allowed) // 50_000
        cut_off = np.searchsorted(np.bincount(distances[::stride]).cumsum(), SIFTED / stride)
        return np.flatnonzero(distances <= min(int(cut_off), 254))[-4 * SIFTED :]


def _signs(vectors: NDArray[np.int8] | Matrix) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0, axis=1).view(np.uint64)
