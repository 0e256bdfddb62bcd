"""Find the strands that share a strand's cues, at one cost in a store of any size."""

import math
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest

from sqlalchemy import Connection, Select, bindparam, func, literal_column, select

from backstory.dream.themes.cues import BRANCH, KIND, TICKET, Cue
from backstory.dream.themes.likeness import Strand
from backstory.model.history import GIT
from backstory.model.jobs import RUN
from backstory.model.scopes import Caller
from backstory.store.observations import Observed, observed
from backstory.store.schema import projects, sessions
from backstory.store.schema.dreams import observations

CANDIDATES = 16
# A cue in this many sessions is as common as one can be, and only its latest sessions are read.
COMMON = 64
_LOOKED_UP = 16
_NEAREST_IN_TIME = 12
# In a young store a word is not common for standing in both of its two sessions.
_ASSUMED_SESSIONS = 30

_COUNTED_AT_ONCE = 16


def _latest(name: str) -> Select[str]:
    its = (observations.c.kind == KIND, observations.c.key == bindparam(name), sessions.c.audience == "store")
    query = select(sessions.c.key).join_from(observations, sessions).where(*its)
    return query.order_by(observations.c.id.desc()).limit(literal_column(str(COMMON)))


_LATEST = _latest("cue")
# A statement costs far more than the rows that it counts.
_COUNTS = select(
    *(
        select(func.count()).select_from(_latest(f"c{at}").subquery()).scalar_subquery()
        for at in range(_COUNTED_AT_ONCE)
    )
)


class CueIndex:
    def __init__(self, connection: Connection, caller: Caller) -> None:
        self.connection, self.caller = connection, caller
        self._sessions: dict[str, list[str]] = {}
        self._rarities: dict[str, tuple[int, float]] = {}
        self._strands: dict[str, list[Strand]] = {}
        some = select(sessions.c.id).limit(10 * COMMON).subquery()
        self._total = _ASSUMED_SESSIONS + (connection.scalar(select(func.count()).select_from(some)) or 0)

    def sessions_with(self, cue: str) -> list[str]:
        if cue not in self._sessions:
            self._sessions[cue] = list(self.connection.scalars(_LATEST, {"cue": cue}))
        return self._sessions[cue]

    def rarity(self, cues: Collection[str]) -> dict[str, tuple[int, float]]:
        missing = [cue for cue in cues if cue not in self._rarities]
        for start in range(0, len(missing), _COUNTED_AT_ONCE):
            some = missing[start : start + _COUNTED_AT_ONCE]
            given = {f"c{at}": cue for at, cue in zip_longest(range(_COUNTED_AT_ONCE), some, fillvalue="")}
            for cue, count in zip(some, self.connection.execute(_COUNTS, given).one(), strict=False):
                self._rarities[cue] = count, 1.0 if count == COMMON else math.log(self._total / max(count, 2))
        return {cue: self._rarities[cue] for cue in cues}

    def strands_in(self, keys: Collection[str]) -> list[Strand]:
        if missing := [key for key in keys if key not in self._strands]:
            self._strands |= {key: [] for key in missing}
            rows: dict[str, list[Observed]] = defaultdict(list)
            for row in observed(self.connection, self.caller, KIND, sessions=missing):
                rows[row.data["of"]].append(row)
            for anchor, its in rows.items():
                cues = {row.key: Cue(row.data["weight"], row.data["word"], row.turn) for row in its}
                strand = Strand(its[0].session, anchor, its[0].project, its[0].time, cues, self.rarity)
                self._strands[strand.member].append(strand)
        return sorted(
            (one for key in keys for one in self._strands[key]), key=lambda one: (one.time, one.anchor)
        )

    def latest_in(self, project: str | None, limit: int) -> list[str]:
        id = self.connection.scalar(select(projects.c.id).where(projects.c.name == project))
        query = select(sessions.c.key).where(
            sessions.c.project_id == id, sessions.c.client.not_in([GIT, RUN])
        )
        return list(
            self.connection.scalars(query.order_by(sessions.c.ended.desc(), sessions.c.id).limit(limit))
        )

    def pairs(self, fresh: list[Strand]) -> Iterator[tuple[Strand, Strand]]:
        """Pair each of these, which are in order of time, with its candidates."""
        places: dict[str, list[int]] = defaultdict(list)
        for place, strand in enumerate(fresh):
            for cue in strand.cues:
                places[cue].append(place)
        for place, strand in enumerate(fresh):
            # When years are dreamed at once, the latest sessions with a cue are not the nearest.
            near = {}
            for cue in strand.cues:
                if len(its := places[cue]) >= COMMON:
                    at = bisect(its, place)
                    around = its[max(at - _NEAREST_IN_TIME, 0) : at + _NEAREST_IN_TIME]
                    near[cue] = [fresh[other].member for other in around]
            yield from ((strand, other) for other in self.candidates(strand, near))

    def candidates(self, strand: Strand, near: dict[str, list[str]] | None = None) -> list[Strand]:
        votes: Counter[str] = Counter()
        for cue in _telling(
            strand, (cue for cue in strand.cues if set(self.sessions_with(cue)) - {strand.member})
        ):
            weight = strand.weights[cue] ** 2 * (10 if cue.startswith((BRANCH, TICKET)) else 1)
            votes.update(dict.fromkeys((near or {}).get(cue) or self.sessions_with(cue), round(weight * 10)))
        del votes[strand.member]
        return self.strands_in([key for key, _ in votes.most_common(CANDIDATES)])


def _telling(strand: Strand, cues: Iterable[str]) -> list[str]:
    return sorted(cues, key=lambda cue: (cue not in strand.names, -strand.weights[cue], cue))[:_LOOKED_UP]
