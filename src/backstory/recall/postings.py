"""Where each term stands. The lists that searches used lately stay in memory."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from sqlalchemy import Connection

from backstory.recall.catalog import Ids
from backstory.store import changes
from backstory.store.backend import backend_of

MOST_CACHED = 8_000_000  # entries of 6 bytes
# After a greater change it is cheaper to read the lists again than to extend them.
MOST_EXTENDED = 2000
_OVERHEAD = 100


@dataclass(frozen=True, slots=True)
class Posting:
    passages: Ids
    """Ascending. Removed passages may linger."""
    counts: Ids


def _posting(occurrences: Ids) -> Posting:
    passages, counts = np.unique(occurrences, return_counts=True)
    return Posting(passages.astype(np.int32), counts.astype(np.int16))


class Postings:
    def __init__(self) -> None:
        self._cached: OrderedDict[str, Posting] = OrderedDict()
        self._entries = 0

    def of(self, connection: Connection, terms: Collection[str]) -> dict[str, Posting]:
        if missing := [term for term in terms if term not in self._cached]:
            for term, occurrences in backend_of(connection).postings(connection, missing):
                self._keep(term, _posting(occurrences))
        found = {term: self._cached[term] for term in terms}
        for term in terms:
            self._cached.move_to_end(term)
        while self._entries > MOST_CACHED:
            self._entries -= len(self._cached.popitem(last=False)[1].passages) + _OVERHEAD
        return found

    def catch_up(self, connection: Connection, after: int, upto: int) -> None:
        if upto - after > MOST_EXTENDED:
            self._cached.clear()
            self._entries = 0
        if not self._cached:
            return
        added: dict[str, Counter[int]] = defaultdict(Counter)
        for id, terms in changes.new_terms(connection, after):
            for term in filter(self._cached.__contains__, terms.split()):
                added[term][id] += 1
        for term, counts in added.items():
            old = self._cached[term]
            self._entries -= len(old.passages) + _OVERHEAD
            passages = np.append(old.passages, np.array(list(counts), np.int32))
            self._keep(
                term, Posting(passages, np.append(old.counts, np.array(list(counts.values()), np.int16)))
            )

    def _keep(self, term: str, posting: Posting) -> None:
        self._cached[term] = posting
        self._entries += len(posting.passages) + _OVERHEAD
