"""Search one store."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.recall.encoders import Models
from backstory.recall.terms import terms_of
from backstory.store import index, sqlite
from backstory.store.database import Store
from backstory.store.history import list_turns
from backstory.store.notes import list_notes
from backstory.store.schema import notes, passages, turns


@dataclass(frozen=True, slots=True)
class Filters:
    project_id: int | None = None
    client: str | None = None
    kind: str | None = None
    file: str | None = None
    since: datetime | None = None
    until: datetime | None = None


class Searcher:
    def __init__(self, store: Store, models: Models) -> None:
        self._store = store
        self.models = models

    def warm(self) -> None:
        """Load now what the first search would wait for."""
        self.models.encoder()

    def search(self, query: str, caller: Caller, filters: Filters, limit: int) -> list[Hit]:
        with self._store.read() as connection:
            scores: Counter[int] = Counter()
            for term, count in index.frequencies(connection, terms_of(query)).items():
                scores.update(dict.fromkeys(sqlite.postings(connection, term).tolist(), count**-0.3))
            hits = []
            for id, score in scores.most_common(limit):
                row = connection.execute(select(passages).where(passages.c.id == id)).one()
                for turn in list_turns(connection, caller, turns.c.id == row.turn_id):
                    source = (turn.session, turn.source_id, turn.client, turn.speaker)
                    text = f"{turn.text}\n{turn.output}"[row.start : row.stop]
                    hits.append(Hit(turn.id, "turn", text, turn.time, turn.project, score, *source))
                for note in list_notes(connection, caller, notes.c.id == row.note_id):
                    hits.append(
                        Hit(
                            note.id,
                            note.kind,
                            note.text[row.start : row.stop],
                            note.time,
                            note.project,
                            score,
                        )
                    )
            return hits
