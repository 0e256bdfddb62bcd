"""Make the search index anew, from nothing but the turns and the notes."""

from collections.abc import Iterator

from sqlalchemy import Connection, delete, insert, literal, select

from backstory.model.errors import StoreError
from backstory.model.history import Turn
from backstory.model.themes import searched_part
from backstory.recall.errors_seen import signatures
from backstory.recall.indexing import BATCH, EMBEDDED, embed_all
from backstory.recall.passages import passages_of, turn_passages
from backstory.store import failures, index, schema
from backstory.store.backend import backend_of
from backstory.store.database import Store, next_revision, set_counter
from backstory.store.notes import note_of
from backstory.store.schema import notes, passages, projects


def reindex(store: Store) -> None:
    """In one transaction, so that a kill leaves the old index. Other writers wait for it."""
    with store.write() as connection:
        _clear(connection)
        for turns in _turns_by_id(connection):
            index.add_passages(connection, "turn_id", {id: turn_passages(one) for id, one in turns.items()})
            failures.add_signatures(connection, {id: signatures(one) for id, one in turns.items()})
        listed = select(notes, projects.c.name.label("project")).outerjoin(projects).order_by(notes.c.id)
        for rows in connection.execute(listed).partitions(BATCH):
            cut = {row.id: passages_of(searched_part(note_of(row))) for row in rows}
            index.add_passages(connection, "note_id", cut)
    embed_all(store)


def _turns_by_id(connection: Connection) -> Iterator[dict[int, Turn]]:
    turns, last = schema.turns, 0
    batch = select(turns).order_by(turns.c.id).limit(BATCH)
    while rows := connection.execute(batch.where(turns.c.id > last)).all():
        yield {
            row.id: Turn("", row.form, row.speaker, row.text, output=row.output, exit_code=row.exit_code)
            for row in rows
        }
        last = rows[-1].id


def _clear(connection: Connection) -> None:
    backend_of(connection).clear_words(connection)
    # By these a running process knows to drop what it has cached.
    removed = select(passages.c.id, literal(next_revision(connection)))
    connection.execute(insert(schema.removed_passages).from_select(["passage_id", "revision"], removed))
    for table in (passages, schema.terms, schema.failures):
        connection.execute(delete(table))
    set_counter(connection, EMBEDDED, 0)


def finds_its_last_passage(store: Store) -> bool:
    """A quick trial of the word index, which a database's own check may leave out."""
    last = (
        select(passages.c.id, passages.c.terms).where(passages.c.terms != "").order_by(passages.c.id.desc())
    )
    try:
        with store.read() as connection:
            row = connection.execute(last.limit(1)).first()
            return row is None or row.id in index.postings(connection, max(row.terms.split(), key=len))
    except StoreError:
        return False
