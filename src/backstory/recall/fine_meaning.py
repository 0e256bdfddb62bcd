"""A transformer's view of a few passages. It costs a hundred times the coarse one, so it is cached."""

from contextlib import suppress

import numpy as np
from sqlalchemy import Connection

from backstory.model.errors import StoreError
from backstory.recall.transformers import Encoder
from backstory.recall.vectors import Matrix, packed, unpacked
from backstory.settings import Embedding
from backstory.store import index
from backstory.store.database import Store
from backstory.store.found import read_found

# A few minutes of one core. Older passages get their vectors when a search first wants them.
FILLED_AT_IDLE = 20_000
IDLE_BATCH = 16

# Models spread their cosines differently, so each is measured on these: a question, and what answers it.
_YARDSTICK = {
    "Why is the build so slow?": "Compiling takes ten minutes because nothing is cached.",
    "What do we feed the cat?": "She only eats the salmon cat food.",
    "When does the train leave?": "The last departure from the station is at nine.",
    "Who signs off on invoices?": "Every bill needs approval from the finance lead.",
}


class FineMeaning:
    def __init__(self, encoder: Encoder, settings: Embedding) -> None:
        self._encoder, self._settings = encoder, settings
        self.name = encoder.name
        cosines = self.of_queries(list(_YARDSTICK)) @ self.of_texts(list(_YARDSTICK.values())).T
        related = np.eye(len(cosines), dtype=np.bool_)
        self._zero = cosines[~related].mean()
        self._unit = max(cosines[related].mean() - self._zero, np.float32(0.01))

    def scaled(self, cosines: Matrix) -> Matrix:
        """Return nearness: about 0 for a text on another subject and 1 for an answer, whatever the model."""
        nearness: Matrix = (cosines - self._zero) / self._unit
        return nearness

    def of_queries(self, queries: list[str]) -> Matrix:
        return self._encoder.embed([self._settings.query_prefix + query for query in queries])

    def of_texts(self, texts: list[str]) -> Matrix:
        return self._encoder.embed([self._settings.passage_prefix + text for text in texts])

    def fill(self, store: Store) -> int:
        with store.read() as connection:
            ids = index.newest_without_vector(connection, self.name, among=FILLED_AT_IDLE, limit=IDLE_BATCH)
            texts = {id: found.text for id, found in read_found(connection, ids).items()}
        if texts:
            vectors = dict(zip(texts, packed(self.of_texts(list(texts.values()))), strict=True))
            with store.write(repeatable=True) as connection:
                index.add_vectors(connection, self.name, vectors)
        return len(texts)

    def of_passages(self, store: Store, connection: Connection, ids: list[int]) -> Matrix:
        vectors = index.stored_vectors(connection, self.name, ids)
        if missing := read_found(connection, [id for id in ids if id not in vectors]):
            new = dict(
                zip(missing, packed(self.of_texts([one.text for one in missing.values()])), strict=True)
            )
            vectors |= new
            # A search never waits for a writer. What is not saved now is made again.
            with suppress(StoreError), store.write(wait=False, repeatable=True) as writing:
                index.add_vectors(writing, self.name, new)
        return unpacked([vectors[id] for id in ids])
