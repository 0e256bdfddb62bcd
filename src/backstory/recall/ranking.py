"""The score of a candidate: one weighted sum of named signals, the same for every kind of data."""

import numpy as np

from backstory.recall.catalog import Ids
from backstory.recall.signals import Signals
from backstory.recall.vectors import Matrix

# By `python -m bench.fit`.
FITTED = {
    "words": 2.81,
    "nearby_words": 2.52,
    "session_words": 0.76,
    "meaning": 1.89,
    "session_meaning": 0.47,
    "fine_meaning": 1.41,
    "session_fine_meaning": 2.73,
    "echo": -1.07,
    "answers": 1.62,
    "concludes": 1.11,
    "sums_up": 1.42,
    "speaker": 2.4,
    "own_words": 2.39,
    "agent_words": 1.43,
    "action": -1.48,
    "substance": 1.4,
    "sprawl": -2.87,
    "lead": 0.53,
    "opening": 1.33,
    "question": -0.61,
    "tells": 1.0,
    "tells_when": 0.9,
    "time": 3.48,
    "project": 3.48,
}
# The sets have nothing to fit these on. A fit would even favour the older of two turns.
CHOSEN = {
    "phrase": 15.0,
    "keywords": 6.0,
    "note": 1.0,
    "dreamed": -1.0,
    "standing": 2.0,
    "recency": 0.2,
    "branch": 0.5,
    "reranker": 3.0,
    "crowding": -0.5,
    "stale": -2.0,
    "unmerged": -1.5,
}
WEIGHTS = FITTED | CHOSEN


def contributions(signals: Signals, sessions: Ids) -> Signals:
    """Return what each signal adds to each candidate's score."""
    parts = {name: np.float32(WEIGHTS[name]) * values for name, values in signals.items()}
    return parts | {"crowding": np.float32(WEIGHTS["crowding"]) * crowding(total(parts), sessions)}


def total(parts: Signals) -> Matrix:
    scores: Matrix = np.sum(list(parts.values()), axis=0)
    return scores


def crowding(scores: Matrix, sessions: Ids) -> Matrix:
    """Grows with the number of better turns in the same session, so that one does not fill the page."""
    order = np.lexsort((-scores, sessions))
    better = np.empty(len(scores), np.float32)
    better[order] = np.arange(len(order)) - np.searchsorted(sessions[order], sessions[order])
    return np.log1p(better)
