"""One query against the store as it now stands, and the candidates that it suggests."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from backstory.model.projects import Place
from backstory.recall.catalog import Catalog, Ids
from backstory.recall.meanings import Meanings
from backstory.recall.query import Query
from backstory.recall.vectors import Matrix, best, of_best
from backstory.recall.word_match import WordMatch

BY_WORDS, BY_MEANING = 1500, 500
POOL = 100
WITH_CONTEXT = 30
DAY = 86_400e6
# People tell of a thing for days after it happened, and seldom before.
DAYS_AFTER, DAYS_BEFORE = 5, 1


@dataclass(frozen=True, slots=True)
class Standpoint:
    """Where the asker is working."""

    project_id: int | None = None
    branch: str | None = None
    folder: str | None = None
    """The top of the checkout."""

    @classmethod
    def at(cls, project_id: int | None, place: Place | None) -> Self:
        return cls(project_id, place.branch, place.worktree or place.folder) if place else cls(project_id)


@dataclass(frozen=True, slots=True)
class Scene:
    catalog: Catalog
    meanings: Meanings
    match: WordMatch
    query: Query
    standpoint: Standpoint
    meaning: Matrix | None
    """The query's coarse vector, centred."""

    def pool(self, allowed: NDArray[np.bool_], at_least: int) -> Ids:
        """Return the items that words or meaning suggest, and the turns that go with the best of them."""
        passages, size = self.catalog.passages, max(POOL, at_least)
        matched = self.match.best(allowed, max(BY_WORDS, size))
        shortlists = [(matched, self.match.passages[matched])]
        if self.meaning is not None:
            shortlists.append(self.meanings.nearest(self.meaning, allowed, max(BY_MEANING, size)))
        found = []
        for ids, scores in shortlists:
            hints = self.in_named_time(ids) + self.by_named_speaker(ids) + self.in_project(ids)
            merit = of_best(scores) + of_best(self.match.sessions[passages.session[ids]]) / 2 + hints / 3
            ranked = passages.item[ids[np.argsort(-merit, kind="stable")]]
            items = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:size]
            exchanges = passages.exchange[items[:WITH_CONTEXT]]
            around = self.catalog.around(items[:WITH_CONTEXT]).ravel()
            # A note has no session to lift it, and would be crowded out by the turns that discuss it.
            notes = np.flatnonzero(passages.note[ids])
            notes = passages.item[ids[notes[best(scores[notes], WITH_CONTEXT)]]]
            found += [items, around, exchanges, passages.last_reply[exchanges], notes]
        items = np.unique(np.concatenate([*found, *self._like_the_best_notes(allowed, shortlists)]))
        return np.compress(allowed[items], items)

    def _like_the_best_notes(
        self, allowed: NDArray[np.bool_], shortlists: list[tuple[Ids, Matrix]]
    ) -> Iterator[Ids]:
        """What replaced a note may share no word with the question that finds the old one."""
        passages = self.catalog.passages
        for ids, scores in shortlists if self.meaning is not None else []:
            if len(notes := np.flatnonzero(passages.note[ids])):
                like = self.meanings.of_passage(ids[notes[scores[notes].argmax()]])
                yield passages.item[self.meanings.nearest(like, allowed & (passages.note > 0), 5)[0]]

    def in_named_time(self, ids: Ids) -> Matrix:
        nearness = np.zeros(len(ids), np.float32)
        for period in self.query.periods:
            times = self.catalog.times(ids)
            late = np.maximum(times - period.end.timestamp() * 1e6, 0) / DAY
            early = np.maximum(period.start.timestamp() * 1e6 - times, 0) / DAY
            nearness = np.maximum(
                nearness, period.likelihood * np.exp(-late / DAYS_AFTER - early / DAYS_BEFORE)
            )
        return nearness

    def by_named_speaker(self, ids: Ids) -> Matrix:
        named = np.zeros(len(self.catalog.speakers), np.float32)
        named[list(self.query.speakers)] = 1
        return named.take(self.catalog.passages.speaker[ids])

    def in_project(self, ids: Ids) -> Matrix:
        """Notes of no project belong to every one."""
        catalog, current = self.catalog, self.standpoint.project_id
        if current is None:
            return np.zeros(len(ids), np.float32)
        project = catalog.projects(ids)
        inside: Matrix = ((project == current) | (project == 0) & (catalog.passages.note[ids] > 0)).astype(
            np.float32
        )
        return inside
