"""Measure each candidate by the named signals that ranking weighs. docs/search.md says what each means."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from backstory.recall.catalog import ACTIONS, FORMS, Ids
from backstory.recall.passages import PASSAGE_LENGTH
from backstory.recall.scene import DAY, Scene
from backstory.recall.traits import Trait
from backstory.recall.vectors import Matrix, best_of_group, of_best
from backstory.recall.word_match import saturated

Signals = dict[str, Matrix]
_Measures = dict[str, NDArray[Any]]

# What the turns from two before to two after lend to a turn. An answer leans on its question.
NEIGHBOUR_SHARES = np.array([0.4, 0.7, 1.0, 0.4, 0.25], np.float32)
BEFORE, OWN = 1, 2
# Where even the best cosine is below this, it is not made to look like a match.
FAIR_COSINE = 0.25
RECENT_DAYS = 30


@dataclass(frozen=True, slots=True)
class Candidates:
    items: Ids
    passages: Ids
    """The best of each item."""
    sessions: Ids
    """Negative for a note, which stands alone."""
    signals: Signals
    held: Matrix
    """The share of the query's words, by their rarity, that the item holds."""
    held_nearby: Matrix
    """The same, with its neighbours."""
    cosines: Matrix
    """Coarse, of its best passage."""
    times: NDArray[np.int64]
    projects: Ids
    is_statement: NDArray[np.bool_]
    """A note, or what a person said that is no question."""
    tells_of_change: NDArray[np.bool_]


@dataclass(frozen=True, slots=True)
class _Likeness:
    """How the candidates and their neighbours match, in rows as `Catalog.around` gives them."""

    around: Ids
    words: Matrix
    cosines: Matrix
    counts: Matrix
    """Of each term, along a first axis."""
    passages: Ids


def measure(scene: Scene, items: Ids) -> Candidates:
    like, query = _likeness(scene, items), scene.query
    columns = scene.catalog.passages
    sessions, traits = columns.session[items], columns.traits[like.passages]
    is_statement = (sessions == 0) | (columns.form[items] == FORMS["prompt"]) & (
        traits & Trait.ENDS_ASKING.value == 0
    )
    signals = _matching(scene, like) | _character(scene, items, like.passages) | _circumstances(scene, items)
    shares = np.array([query.rarities[term] for term in query.weights]) / (sum(query.rarities.values()) or 1)
    held, held_nearby = shares @ (like.counts[:, OWN] > 0), shares @ like.counts.any(axis=1)
    signals["keywords"] = held**2 * query.is_keywords
    return Candidates(
        items=items,
        passages=like.passages,
        sessions=np.where(sessions, sessions, -items),
        signals={name: values.astype(np.float32) for name, values in signals.items()},
        held=held,
        held_nearby=held_nearby,
        cosines=like.cosines[OWN],
        times=scene.catalog.times(items),
        projects=scene.catalog.projects(items),
        is_statement=is_statement,
        tells_of_change=is_statement & (traits & Trait.CHANGE.value > 0),
    )


def _likeness(scene: Scene, items: Ids) -> _Likeness:
    around = scene.catalog.around(items)
    seen = np.unique(around[around > 0])
    passages, begins = scene.catalog.passages_of(seen)
    words, cosines = of_best(scene.match.passages[passages]), np.zeros(len(passages), np.float32)
    if scene.meaning is not None:
        cosines = scene.meanings.cosines(scene.meaning, passages)
    by_merit = np.lexsort((-(words + 1.5 * cosines), scene.catalog.passages.item[passages]))
    places, there = np.searchsorted(seen, around), around > 0
    return _Likeness(
        around=around,
        words=np.maximum.reduceat(words, begins)[places] * there,
        cosines=np.maximum.reduceat(cosines, begins)[places] * there,
        counts=scene.match.counts_in(seen)[:, places] * there,
        passages=passages[by_merit[begins]][places[OWN]],
    )


def _matching(scene: Scene, like: _Likeness) -> _Measures:
    catalog, match, wordiness = scene.catalog, scene.match, scene.query.wordiness
    columns, items, before = catalog.passages, like.around[OWN], like.around[BEFORE]
    meaning = of_best(like.cosines, FAIR_COSINE)
    both = (like.words + meaning) / 2

    lengths = NEIGHBOUR_SHARES @ columns.item_length[like.around] / (NEIGHBOUR_SHARES @ (like.around > 0))
    usual_length = catalog.total_length / catalog.items or 1
    nearby_words = match.worth @ saturated(NEIGHBOUR_SHARES @ like.counts, lengths / usual_length)

    sessions, session_meaning = columns.session[items], meaning[OWN]
    if scene.meaning is not None:
        cosines = scene.meanings.session_cosines(scene.meaning, sessions)
        session_meaning = np.where(sessions, of_best(cosines * (sessions > 0), FAIR_COSINE), session_meaning)

    was_asked = columns.traits[before + np.maximum(columns.size[before] - 1, 0)] & Trait.ASKS.value > 0
    exchange = columns.exchange[items]
    is_last_reply = columns.last_reply[exchange] == items
    return {
        "words": like.words[OWN] * wordiness,
        "nearby_words": of_best(nearby_words),
        "session_words": np.where(sessions, of_best(match.sessions[sessions]), like.words[OWN]),
        "meaning": meaning[OWN] * (1 - wordiness),
        "session_meaning": session_meaning,
        "echo": meaning[BEFORE],
        "answers": was_asked * both[BEFORE],
        "concludes": is_last_reply * best_of_group(both[OWN], exchange),
        "sums_up": is_last_reply & (before != exchange),
    }


def _character(scene: Scene, items: Ids, shown: Ids) -> _Measures:
    columns, query = scene.catalog.passages, scene.query
    form, traits, size = columns.form[items], columns.traits[shown], columns.size[items]
    is_note = columns.note[items] > 0
    is_dreamed = scene.catalog.notes.dreamed[columns.note[items]]
    by_person = (form == FORMS["prompt"]) | is_note & ~is_dreamed
    is_dated = traits & Trait.DATED.value > 0
    characters = np.where((size > 1) | is_note, PASSAGE_LENGTH, columns.characters[shown])
    return {
        "speaker": scene.by_named_speaker(items),
        "own_words": by_person * (query.about_the_person and not query.about_the_agent),
        "agent_words": (form == FORMS["reply"]) * query.about_the_agent,
        "action": np.isin(form, [FORMS[name] for name in ACTIONS]),
        "substance": np.log((characters + 20) / (PASSAGE_LENGTH + 20)) / 3,
        "sprawl": np.log(size) / 3,
        "lead": (shown == items) & (size > 1),
        "opening": by_person * 3 / (2 + np.maximum(columns.position[items], 1)),
        "question": traits & Trait.ENDS_ASKING.value > 0,
        "tells": by_person * ~is_note * ((traits & Trait.FIRST_PERSON.value > 0) * 0.5 + is_dated * 0.5),
        "tells_when": is_dated * query.asks_when,
        "note": is_note,
        "dreamed": is_dreamed,
    }


def _circumstances(scene: Scene, items: Ids) -> _Measures:
    catalog = scene.catalog
    days_old = np.maximum(scene.query.now.timestamp() * 1e6 - catalog.times(items), 0) / DAY
    in_project = scene.in_project(items)
    branch = catalog.branches.get(scene.standpoint.branch) or -1
    return {
        "time": scene.in_named_time(items),
        "recency": RECENT_DAYS / (RECENT_DAYS + days_old),
        "standing": np.tanh(catalog.notes.standing[catalog.passages.note[items]]),
        "project": in_project,
        "branch": in_project * (catalog.passages.branch[items] == branch),
    }
