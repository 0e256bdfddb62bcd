"""A transformer's view of a few passages. It costs a hundred times the coarse one, so it is cached."""

from contextlib import suppress

from sqlalchemy import Connection

from backstory.model.errors import StoreError
from backstory.recall.transformers import Encoder
from backstory.recall.vectors import Matrix, packed, unpacked
from backstory.store import index
from backstory.store.database import Store
from backstory.store.found import read_found

IDLE_BATCH = 16


def fine_vectors(
    store: Store, connection: Connection, encoder: Encoder, prefix: str, ids: list[int]
) -> Matrix:
    vectors = index.stored_vectors(connection, encoder.name, ids)
    if missing := read_found(connection, [id for id in ids if id not in vectors]):
        made = encoder.embed([prefix + found.text for found in missing.values()])
        new = dict(zip(missing, packed(made), strict=True))
        vectors |= new
        # A search never waits for a writer. What is not saved now is made again.
        with suppress(StoreError), store.write(wait=False) as writing:
            index.add_vectors(writing, encoder.name, new)
    return unpacked([vectors[id] for id in ids])
