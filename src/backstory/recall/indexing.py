"""Give passages their coarse vectors, after the commit that stored them."""

from backstory.recall import word_vectors
from backstory.recall.vectors import packed
from backstory.store import index
from backstory.store.database import Store, counter, next_revision, set_counter

# Every passage up to the id in this counter has its vector.
EMBEDDED = f"embedded:{word_vectors.MODEL}"
BATCH = 2000


def embed_batch(store: Store) -> int:
    """Embed the oldest passages that wait, and return how many. 0 means that none is left."""
    with store.read() as connection:
        texts = index.passage_texts(connection, after=counter(connection, EMBEDDED), limit=BATCH)
    if not texts:
        return 0
    vectors = packed(word_vectors.embed(list(texts.values())))
    with store.write(repeatable=True) as connection:
        index.add_vectors(connection, word_vectors.MODEL, dict(zip(texts, vectors, strict=True)))
        set_counter(connection, EMBEDDED, max(counter(connection, EMBEDDED), *texts))
        next_revision(connection)
    return len(texts)


def embed_all(store: Store) -> None:
    while embed_batch(store) == BATCH:
        pass


def count_unembedded(store: Store) -> int:
    with store.read() as connection:
        return index.count_passages(connection, after=counter(connection, EMBEDDED))
