"""What a search cache must read to catch up with the store. Rows come in pieces, to bound memory."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import BigInteger, Connection, Row, Select, func, select, type_coerce

from backstory.store.schema import notes, passages, removed_passages, sessions, turns, vectors

Rows = Sequence[Row[*tuple[Any, ...]]]
PIECE = 5000


def _in_pieces(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Rows]:
    with connection.execute(query.execution_options(stream_results=True)) as streamed:
        yield from streamed.partitions(PIECE)


def new_passages(connection: Connection, after: int) -> Iterator[Rows]:
    query = select(
        passages.c.id,
        passages.c.start,
        passages.c.stop,
        passages.c.length,
        passages.c.traits,
        func.coalesce(passages.c.turn_id, 0),
        func.coalesce(passages.c.note_id, 0),
        func.coalesce(turns.c.session_id, 0),
        func.coalesce(type_coerce(turns.c.time, BigInteger), 0),
        turns.c.form,
        turns.c.speaker,
        turns.c.branch,
        turns.c.thread,
    ).outerjoin_from(passages, turns)
    return _in_pieces(connection, query.where(passages.c.id > after).order_by(passages.c.id))


def new_terms(connection: Connection, after: int) -> Rows:
    query = select(passages.c.id, passages.c.terms).where(passages.c.id > after)
    return connection.execute(query.order_by(passages.c.id)).all()


def new_vectors(connection: Connection, model: str, after: int, upto: int) -> Iterator[Rows]:
    query = select(vectors.c.passage_id, vectors.c.data).where(vectors.c.model == model)
    return _in_pieces(connection, query.where(vectors.c.passage_id.between(after + 1, upto)))


def removed_since(connection: Connection, revision: int) -> list[int]:
    query = select(removed_passages.c.passage_id).where(removed_passages.c.revision > revision)
    return list(connection.scalars(query))


def changed_sessions(connection: Connection, revision: int) -> Rows:
    query = select(sessions.c.id, func.coalesce(sessions.c.project_id, 0))
    return connection.execute(query.where(sessions.c.revision > revision)).all()


def changed_notes(connection: Connection, revision: int) -> Rows:
    times = (
        func.coalesce(type_coerce(time, BigInteger), 0) for time in (notes.c.valid_from, notes.c.expires)
    )
    project, is_dreamed = func.coalesce(notes.c.project_id, 0), notes.c.author == "dream"
    query = select(notes.c.id, project, is_dreamed, notes.c.standing, *times)
    return connection.execute(query.where(notes.c.revision > revision)).all()
