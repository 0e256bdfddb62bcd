"""Choose a query's candidates, and measure each by the named signals that ranking weighs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from backstory.recall.catalog import ACTIONS, FORMS, Catalog, Ids
from backstory.recall.meanings import Meanings
from backstory.recall.query import Query
from backstory.recall.traits import Trait
from backstory.recall.vectors import Matrix, best
from backstory.recall.word_match import WordMatch, saturated

Signals = dict[str, Matrix]

SHORTLIST = 1500
POOL = 100
WITH_NEIGHBOURS = 30
# What the turns from two before to two after lend to a turn. An answer leans on its question.
NEIGHBOUR_SHARES = np.array([0.4, 0.7, 1.0, 0.4, 0.25], np.float32)
DAY = 86_400e6
# People tell of a thing for days after it happened, and seldom before.
DAYS_AFTER, DAYS_BEFORE = 5, 1
RECENT_DAYS = 30


@dataclass(frozen=True, slots=True)
class Standpoint:
    """Where the asker is working."""

    project_id: int | None = None
    branch: str | None = None


@dataclass(frozen=True, slots=True)
class Candidates:
    items: Ids
    passages: Ids
    """The best of each item."""
    sessions: Ids
    signals: Signals
    words: Matrix
    """The share of the query's words, by their worth, that stand in the item or beside it."""
    meaning: Matrix
    """The coarse cosine of its best passage."""


class Scene:
    """One query against the store as it now stands."""

    def __init__(
        self, catalog: Catalog, meanings: Meanings, match: WordMatch, query: Query, standpoint: Standpoint
    ) -> None:
        self._catalog, self._meanings, self._match = catalog, meanings, match
        self._query, self._standpoint = query, standpoint
        self._meaning = None if query.meaning is None else meanings.centred(query.meaning)

    def pool(self, allowed: NDArray[np.bool_], at_least: int) -> Ids:
        """Return the items that words or meaning suggest, and the turns around the best of them."""
        passages, size = self._catalog.passages, max(POOL, at_least)
        scores = self._match.passages * allowed
        matched = np.flatnonzero(scores > 0)
        matched = matched[best(scores[matched], max(SHORTLIST, size))]
        session_words = _of_best(self._match.sessions[passages.session[matched]])
        shortlists = [(matched, _of_best(scores[matched]) + session_words / 2)]
        if self._meaning is not None:
            near = self._meanings.nearest(self._meaning, allowed, max(SHORTLIST // 3, size))
            shortlists.append((near, _of_best(self._meanings.cosines(self._meaning, near))))
        found = []
        for ids, merit in shortlists:
            hints = self._named_time(ids) + self._named_speaker(ids) + self._in_project(ids)
            ranked = passages.item[ids[np.argsort(-merit - hints / 3, kind="stable")]]
            items = ranked[np.sort(np.unique(ranked, return_index=True)[1])][:size]
            found += [items, self._around(items[:WITH_NEIGHBOURS]).ravel()]
        items = np.unique(np.concatenate(found))
        return items[allowed[items]]

    def _around(self, items: Ids) -> Ids:
        """Return five rows: from the second turn before each item to the second after. 0 where none is."""
        before, after = self._catalog.passages.previous, self._catalog.passages.next
        around = np.stack([before[before[items]], before[items], items, after[items], after[after[items]]])
        return np.where(self._catalog.passages.alive[around], around, 0)

    def measure(self, items: Ids) -> Candidates:
        catalog, query, match, columns = self._catalog, self._query, self._match, self._catalog.passages
        around = self._around(items)
        seen, places = np.unique(around, return_inverse=True)
        places = places.reshape(around.shape)
        own, before = places[2], places[1]

        # Words and meaning of every item seen, by its best passage.
        real = seen[seen > 0]
        passages, begins = catalog.passages_of(real)
        passage_words = _of_best(match.passages[passages])
        passage_meaning = np.zeros(len(passages), np.float32)
        if self._meaning is not None:
            passage_meaning = self._meanings.cosines(self._meaning, passages)
        words, cosine = (np.zeros(len(seen), np.float32) for _ in range(2))
        words[seen > 0] = np.maximum.reduceat(passage_words, begins)
        cosine[seen > 0] = np.maximum.reduceat(passage_meaning, begins)
        meaning = cosine / max(cosine.max(), 0.25)
        merit = passage_words + 1.5 * passage_meaning
        shown = passages[np.lexsort((-merit, columns.item[passages]))[begins]][np.searchsorted(real, items)]

        counts, lengths = match.counts_in(seen), columns.item_length[seen].astype(np.float32)
        usual = catalog.total_length / max(catalog.items, 1) or 1
        near_counts = np.einsum("tki,k->ti", counts[:, places], NEIGHBOUR_SHARES)
        near_lengths = NEIGHBOUR_SHARES @ lengths[places] / (NEIGHBOUR_SHARES @ (around > 0))
        whole_words = _of_best(match.worth @ saturated(counts[:, own], lengths[own] / usual))
        nearby_words = _of_best(match.worth @ saturated(near_counts, near_lengths / usual))

        sessions, is_note = columns.session[items], columns.note[items] > 0
        whole_meaning = session_meaning = np.zeros(len(items), np.float32)
        if self._meaning is not None:
            whole_meaning = self._meanings.item_cosines(self._meaning, *catalog.passages_of(items))
            distinct, back = np.unique(sessions, return_inverse=True)
            session_meaning = self._meanings.session_cosines(self._meaning, distinct)[back]
        whole_meaning = whole_meaning / max(whole_meaning.max(), 0.25)

        form, traits, size = columns.form[items], columns.traits[shown], columns.size[items]
        asked = (columns.traits[around[1] + np.maximum(columns.size[around[1]] - 1, 0)] & Trait.ASKS) > 0
        by_person = (form == FORMS["prompt"]) | is_note
        age = np.maximum(query.now.timestamp() * 1e6 - self._times(items), 0) / DAY
        branch = catalog.branches.get(self._standpoint.branch) or -1
        signals = {
            "words": words[own],
            "words_long": words[own] * query.wordiness,
            "whole_words": whole_words,
            "whole_words_long": whole_words * query.wordiness,
            "nearby_words": nearby_words,
            "session_words": np.where(is_note, words[own], _of_best(match.sessions[sessions])),
            "cover": _of_best(match.worth @ (counts[:, own] > 0)),
            "meaning": meaning[own],
            "meaning_long": meaning[own] * query.wordiness,
            "whole_meaning": whole_meaning,
            "previous_meaning": meaning[before],
            "next_meaning": meaning[places[3]],
            "previous_words": words[before],
            "next_words": words[places[3]],
            "p2": (words + meaning)[places[0]] / 2,
            "n2": (words + meaning)[places[4]] / 2,
            "session_meaning": np.where(
                is_note, meaning[own], session_meaning / max(session_meaning.max(), 0.25)
            ),
            "answers": asked * (words + meaning)[before] / 2,
            "reply_to": (columns.form[around[1]] == FORMS["prompt"])
            * (form == FORMS["reply"])
            * (words + meaning)[before]
            / 2,
            "speaker": self._named_speaker(items),
            "person": by_person,
            "about_person": by_person * (query.about_the_person and not query.about_the_agent),
            "about_agent": (form == FORMS["reply"]) * query.about_the_agent,
            "action": np.isin(form, [FORMS[name] for name in ACTIONS]),
            "second_hand": np.isin(form, [FORMS["compaction"], FORMS["delegation"]]),
            "substance": np.log(columns.characters[shown] + 20) / 3 - 2,
            "sprawl": np.log(size) / 3,
            "sprawl_long": np.log(size) / 3 * query.wordiness,
            "opening": around[1] == 0,
            "closing": (form == FORMS["reply"]) & (columns.form[around[3]] != FORMS["reply"]),
            "question": (traits & Trait.ENDS_ASKING) > 0,
            "first_person": (traits & Trait.FIRST_PERSON) > 0,
            "dated": (traits & Trait.DATED) > 0,
            "tells_when": ((traits & Trait.DATED) > 0) * query.asks_when,
            "time": self._named_time(items),
            "recency": 1 / (1 + age / RECENT_DAYS),
            "project": self._in_project(items),
            "branch": self._in_project(items) * (columns.branch[items] == branch),
            "note": is_note,
        }
        asked_worth = sum(query.rarities.values()) or 1
        rarities = np.array([query.rarities[term] for term in query.weights], np.float32)
        return Candidates(
            items=items,
            passages=shown,
            sessions=sessions,
            signals={name: values.astype(np.float32) for name, values in signals.items()},
            words=rarities @ (near_counts > 0) / asked_worth,
            meaning=cosine[own],
        )

    def _times(self, ids: Ids) -> NDArray[np.int64]:
        passages = self._catalog.passages
        times: NDArray[np.int64] = passages.time[ids] + self._catalog.notes.time[passages.note[ids]]
        return times

    def _named_time(self, ids: Ids) -> Matrix:
        nearness, times = np.zeros(len(ids), np.float32), self._times(ids)
        for period in self._query.periods:
            late = np.maximum(times - period.end.timestamp() * 1e6, 0) / DAY
            early = np.maximum(period.start.timestamp() * 1e6 - times, 0) / DAY
            nearness = np.maximum(
                nearness, period.likelihood * np.exp(-late / DAYS_AFTER - early / DAYS_BEFORE)
            )
        return nearness

    def _named_speaker(self, ids: Ids) -> Matrix:
        return np.isin(self._catalog.passages.speaker[ids], list(self._query.speakers)).astype(np.float32)

    def _in_project(self, ids: Ids) -> Matrix:
        """Notes of no project belong to every one."""
        catalog, current = self._catalog, self._standpoint.project_id
        notes = catalog.passages.note[ids]
        project = np.where(
            notes, catalog.notes.project[notes], catalog.sessions.project[catalog.passages.session[ids]]
        )
        return (((project == current) | ((project == 0) & (notes > 0))) & (current is not None)).astype(
            np.float32
        )


def _of_best(scores: Matrix) -> Matrix:
    """As shares of the highest, which reads alike in a store of any size."""
    return scores / (scores.max(initial=0) or np.float32(1))
