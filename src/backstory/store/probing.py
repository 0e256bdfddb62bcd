"""Questions drawn from a store, whose right answers are known without anybody's labels."""

import random
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection, func, select

from backstory.model.scopes import Caller
from backstory.store.notes import holds
from backstory.store.schema import notes, projects, sessions, turns
from backstory.store.visibility import visible

EACH = 30
"""Of turns, of the notes that a change set touches, and of other notes."""
_WORDS, _FEWEST_WORDS = 8, 3
# Archiving older, unused notes is a dream's job, so missing them afterwards is no harm.
_IN_USE = timedelta(days=60)


@dataclass(frozen=True, slots=True)
class Probe:
    text: str
    project: str | None
    answer: str
    """The id of the turn or note whose words these are."""


def probes(connection: Connection, caller: Caller, touched: Collection[str], now: datetime) -> list[Probe]:
    """The same store gives the same questions."""
    rng = random.Random(0)
    said = select(turns.c.key).join_from(turns, sessions).where(visible(sessions, caller))
    said = said.where(turns.c.form.in_(["prompt", "reply"]), func.length(turns.c.text).between(40, 4000))
    in_use = (notes.c.recorded > now - _IN_USE) | (notes.c.standing > 0) | (notes.c.author == "person")
    known = set(connection.scalars(select(notes.c.key).where(visible(notes, caller), holds(now), in_use)))
    groups = (connection.scalars(said).all(), known.intersection(touched), known.difference(touched))
    keys = [key for group in groups for key in rng.sample(sorted(group), min(EACH, len(group)))]
    found = []
    for table, joined in (
        (turns, turns.join(sessions).outerjoin(projects)),
        (notes, notes.outerjoin(projects)),
    ):
        query = select(table.c.key, table.c.text, projects.c.name).select_from(joined)
        for key, text, project in connection.execute(
            query.where(table.c.key.in_(keys)).order_by(table.c.key)
        ):
            words = list(dict.fromkeys(re.findall(r"\w{4,}", text)))
            start = rng.randrange(max(len(words) - _WORDS, 0) + 1)
            if len(words) >= _FEWEST_WORDS:
                found.append(Probe(" ".join(words[start : start + _WORDS]), project, key))
    return found
