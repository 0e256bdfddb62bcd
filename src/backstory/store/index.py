"""The search index: passages, their terms and their vectors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from sqlalchemy import ColumnElement, Connection, bindparam, delete, exists, func, insert, select, update

from backstory.store.backend import INDEXED_MODEL, Ids, backend_of
from backstory.store.database import in_chunks, next_revision
from backstory.store.schema import notes, passages, removed_passages, terms, turns, vectors
from backstory.store.upserts import upsert


@dataclass(frozen=True, slots=True)
class Passage:
    start: int
    stop: int
    terms: list[str]
    traits: int = 0


def add_passages(connection: Connection, column: str, by_item: dict[int, list[Passage]]) -> None:
    """Index turns (`column` is "turn_id") or notes ("note_id"). One item's passages get consecutive ids."""
    found = [(item, passage) for item, its in by_item.items() for passage in its]
    if not found:
        return
    first = last_passage_id(connection) + 1
    rows = [
        {
            "id": id,
            column: item,
            "start": passage.start,
            "stop": passage.stop,
            "length": len(passage.terms),
            "traits": passage.traits,
            "terms": " ".join(passage.terms),
        }
        for id, (item, passage) in enumerate(found, first)
    ]
    connection.execute(insert(passages), rows)
    backend_of(connection).index_words(connection, [(row["id"], row["terms"]) for row in rows])  # type: ignore[misc]
    counts = Counter(chain.from_iterable(set(passage.terms) for _, passage in found))
    backend_of(connection).count_terms(connection, dict(sorted(counts.items())))
    next_revision(connection)


def last_passage_id(connection: Connection) -> int:
    """Ids are never used twice, so that a cache cannot take a new passage for a removed one."""
    columns = (passages.c.id, removed_passages.c.passage_id)
    return max(connection.scalar(select(func.max(column))) or 0 for column in columns)


def remove_passages(connection: Connection, which: ColumnElement[bool]) -> None:
    revision = next_revision(connection)
    query = select(passages.c.id, passages.c.terms).where(which).limit(5000)
    while rows := [(id, text) for id, text in connection.execute(query)]:
        backend_of(connection).unindex_words(connection, rows)
        counts = Counter(term for _, text in rows for term in set(text.split()))
        if lost := [{"lost": term, "times": n} for term, n in counts.items()]:
            of_term = terms.c.term == bindparam("lost")
            fewer = update(terms).where(of_term).values(passages=terms.c.passages - bindparam("times"))
            connection.execute(fewer, lost)
            connection.execute(delete(terms).where(of_term, terms.c.passages <= 0), lost)
        connection.execute(delete(passages).where(passages.c.id.in_([id for id, _ in rows])))
        connection.execute(
            insert(removed_passages), [{"passage_id": id, "revision": revision} for id, _ in rows]
        )


_FREQUENCIES = select(terms).where(terms.c.term.in_(bindparam("terms", expanding=True)))


def frequencies(connection: Connection, wanted: Sequence[str]) -> dict[str, int]:
    """Return in how many passages each term stands, leaving out those that stand in none."""
    return {
        term: count
        for chunk in in_chunks(wanted)
        for term, count in connection.execute(_FREQUENCIES, {"terms": chunk})
    }


def postings(connection: Connection, term: str) -> Ids:
    """Return the id of a passage for each time that it holds the term."""
    [(_, ids)] = backend_of(connection).postings(connection, [term])
    return ids


# A passage's offsets count in this text; `recall.passages.searched_text` is its twin in Python.
BODY = func.coalesce(turns.c.text + "\n" + turns.c.output, notes.c.text + notes.c.grounds)
PASSAGE_TEXT = func.substr(BODY, passages.c.start + 1, passages.c.stop - passages.c.start)
WITH_ITEMS = passages.outerjoin(turns).outerjoin(notes)


def passage_texts(connection: Connection, *, after: int, limit: int) -> dict[int, str]:
    query = select(passages.c.id, PASSAGE_TEXT).select_from(WITH_ITEMS).where(passages.c.id > after)
    return dict(connection.execute(query.order_by(passages.c.id).limit(limit)).all())


def count_passages(connection: Connection, *, after: int) -> int:
    return connection.scalar(select(func.count()).where(passages.c.id > after)) or 0


def add_vectors(connection: Connection, model: str, by_passage: dict[int, bytes]) -> None:
    """Passages that were forgotten while their vectors were being made get none."""
    alive = connection.scalars(select(passages.c.id).where(passages.c.id.in_(by_passage)))
    if rows := [{"passage_id": id, "model": model, "data": by_passage[id]} for id in alive]:
        connection.execute(upsert(connection, vectors).on_conflict_do_nothing(), rows)
        if model == INDEXED_MODEL:
            backend_of(connection).index_vectors(
                connection, [(row["passage_id"], row["data"]) for row in rows]
            )


_VECTORS = select(vectors.c.passage_id, vectors.c.data).where(
    vectors.c.model == bindparam("model"), vectors.c.passage_id.in_(bindparam("ids", expanding=True))
)


def stored_vectors(connection: Connection, model: str, ids: Sequence[int]) -> dict[int, bytes]:
    return dict(connection.execute(_VECTORS, {"model": model, "ids": ids}).all())


def newest_without_vector(connection: Connection, model: str, *, among: int, limit: int) -> list[int]:
    """Look only `among` that many of the newest passages."""
    has_one = exists().where(vectors.c.passage_id == passages.c.id, vectors.c.model == model)
    query = select(passages.c.id).where(passages.c.id > last_passage_id(connection) - among, ~has_one)
    return list(connection.scalars(query.order_by(passages.c.id.desc()).limit(limit)))
