"""Find, among a search's best candidates, the statements that a newer one seems to have replaced."""

from collections.abc import Callable

import numpy as np
from sqlalchemy import Connection

from backstory.recall.catalog import Ids
from backstory.recall.changes_of_mind import RELATED, Statement, odds_of_update, signs_of_update
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.query import Query
from backstory.recall.signals import Candidates
from backstory.recall.vectors import Matrix, best
from backstory.store.found import read_found

# The places of a newer and an older candidate.
Update = tuple[int, int]

DOUBTED = 3
TURNS_HEARD = 20
FAR_LESS_LIKELY = 4  # in log-odds, than the likeliest successor


def find_updates(
    connection: Connection,
    query: Query,
    candidates: Candidates,
    scores: Matrix,
    fine: FineMeaning,
    asked: Matrix,
    vectors_of: Callable[[Ids], Matrix],
) -> list[Update]:
    """Any note may replace another. What a person only said must itself tell of a change."""
    if query.periods:  # a question about then wants what held then
        return []
    is_note, leading = candidates.signals["note"] > 0, np.argsort(-scores)[:TURNS_HEARD]
    olders = leading[:DOUBTED][candidates.is_statement[leading[:DOUBTED]]]
    notes = np.flatnonzero(is_note)
    newers = np.union1d(notes[best(scores[notes], 64)], leading[candidates.tells_of_change[leading]])
    newers = newers[candidates.signals["dreamed"][newers] == 0]  # a dream says itself what it replaces
    possible = (
        (candidates.times[newers, None] > candidates.times[olders])
        & (candidates.projects[newers, None] == candidates.projects[olders])
        & (is_note[newers, None] & is_note[olders] | candidates.tells_of_change[newers, None])
    )
    if not possible.any():
        return []
    new_vectors, old_vectors = (vectors_of(candidates.passages[places]) for places in (newers, olders))
    nearness = fine.scaled(new_vectors @ old_vectors.T)
    shares = fine.scaled(new_vectors @ asked)[:, None] / np.maximum(fine.scaled(old_vectors @ asked), 0.01)
    related = np.argwhere(possible & (nearness >= RELATED))
    places = np.union1d(newers[related[:, 0]], olders)
    found = read_found(connection, candidates.passages[places].tolist())
    said = {place: Statement.of(found[candidates.passages[place]].text) for place in places}
    terms, updates = set(query.rarities), []
    for old in np.unique(related[:, 1]):
        odds = {
            int(newers[new]): odds_of_update(
                signs_of_update(
                    said[newers[new]], said[olders[old]], terms, nearness[new, old], shares[new, old]
                )
            )
            for new in related[related[:, 1] == old, 0]
        }
        least = max(0, max(odds.values()) - FAR_LESS_LIKELY)
        updates += [(new, int(olders[old])) for new in odds if odds[new] > least]
    return sorted(updates, key=lambda update: candidates.times[update[0]])


def lifted(values: Matrix, updates: list[Update], by: float = 0) -> Matrix:
    """Give each newer statement at least the value of the one that it replaces. The newest gets most."""
    raised = values.copy()
    for step, (new, old) in enumerate(updates, 1):
        raised[new] = max(raised[new], values[old] + by * step)
    return raised
