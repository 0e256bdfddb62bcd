"""The score of a candidate: a weighted sum of named signals, the same for every kind of data."""

import numpy as np

from backstory.recall.catalog import Ids
from backstory.recall.signals import Signals
from backstory.recall.vectors import Matrix

FITTED = {
    "words": 0.3,
    "words_long": 3.0,
    "session_words": 1.9,
    "nearby_words": 2.4,
    "meaning": 1.2,
    "whole_meaning": 0.7,
    "session_meaning": 0.4,
    "answers": 1.0,
    "speaker": 2.6,
    "person": 1.5,
    "about_agent": 2.0,
    "substance": 1.0,
    "sprawl": -2.5,
    "opening": 1.0,
    "time": 4.0,
    "tells_when": 1.0,
    "dated": 0.5,
    "question": -0.6,
    "project": 2.0,
    "fine_meaning": 5.0,
}
# The sets have no notes, branches or quoted phrases to fit these on.
CHOSEN = {"phrase": 6.0, "note": 1.5, "branch": 0.5, "reranker": 4.0}
WEIGHTS = FITTED | CHOSEN
CROWDING = 0.5


def contributions(signals: Signals) -> Signals:
    return {name: np.float32(WEIGHTS[name]) * values for name, values in signals.items() if name in WEIGHTS}


def score(signals: Signals) -> Matrix:
    total: Matrix = np.sum(list(contributions(signals).values()), axis=0)
    return total


def spread(scores: Matrix, sessions: Ids) -> Matrix:
    """Lower a turn for each better turn of its session, so that one session does not fill the page."""
    order = np.lexsort((-scores, sessions))
    better = np.empty(len(scores), np.float32)
    better[order] = np.arange(len(order)) - np.searchsorted(sessions[order], sessions[order])
    lowered: Matrix = scores - np.float32(CROWDING) * np.log1p(better) * (sessions > 0)
    return lowered
