"""How near two strands are in meaning, beyond what any two in their repositories share."""

from base64 import b64decode, b64encode
from collections.abc import Collection
from functools import cache, cached_property

from backstory.dream.step import Observation, Snapshot
from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.likeness import Strand
from backstory.recall import word_vectors
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.vectors import COARSE_TO_NEARNESS, Matrix, packed, unpacked
from backstory.store.observations import observed

KIND = "theme-meaning"
"""A strand's vector is kept as an observation of its first turn, under the name of its model."""

_COARSE = "word vectors"
_SAMPLED_SESSIONS = 24
# As if a repository also had this many strands on other things, so that a young one is not all one subject.
_ASSUMED_STRANDS = 6
_COARSE_WORTH = 0.8


class Meaning:
    def __init__(self, index: CueIndex, snapshot: Snapshot) -> None:
        self._index, self._snapshot = index, snapshot
        self._vectors: dict[str, dict[str, Matrix]] = {}
        """By session and anchor."""
        self._embedded, self._usual_in = cache(self._embed), cache(self._usual)
        self._sample = cache(lambda project: index.latest_in(project, _SAMPLED_SESSIONS))

    def load(self, sessions: Collection[str]) -> None:
        """Read the vectors of these sessions' strands, and make those that no dream has."""
        if not (missing := sorted({*sessions} - self._vectors.keys())):
            return
        model = self._fine.name if self._fine else _COARSE
        self._vectors |= {key: {} for key in missing}
        for one in observed(self._index.connection, self._index.caller, KIND, sessions=missing):
            if one.key == model:
                self._vectors[one.session][one.turn] = unpacked([b64decode(one.data["vector"])])[0]
        for strand in self._index.strands_in([key for key in missing if not self._vectors[key]]):
            if strand.gist:
                [vector] = packed(self._embed(strand.gist)[None])
                self._vectors[strand.member][strand.anchor] = unpacked([vector])[0]
                self._snapshot.keep(
                    Observation(KIND, model, strand.anchor, {"vector": b64encode(vector).decode()})
                )

    def nearness(self, one: Strand, other: Strand) -> float:
        usual = (self._usual_in(one, other.project) + self._usual_in(other, one.project)) / 2
        return self.between(one, other) - max(usual, 0)

    def between(self, one: Strand, other: Strand) -> float:
        """Never less than `nearness`, and it needs no sample of their repositories."""
        return self._scaled(self._vector(one) @ self._vector(other))

    def _usual(self, strand: Strand, project: str | None) -> float:
        keys = [key for key in self._sample(project) if key != strand.member]
        self.load(keys)
        own = self._vector(strand)
        scores = [self._scaled(own @ other) for key in keys for other in self._vectors[key].values()]
        return sum(scores) / (len(scores) + _ASSUMED_STRANDS)

    def _scaled(self, cosine: Matrix) -> float:
        return float(self._fine.scaled(cosine) if self._fine else _COARSE_WORTH * COARSE_TO_NEARNESS * cosine)

    def _vector(self, strand: Strand) -> Matrix:
        if strand.is_trimmed or strand.member == strand.anchor:  # the second is a note
            return self._embedded(strand.gist)
        self.load([strand.member])
        kept = self._vectors[strand.member].get(strand.anchor)
        return self._embedded(strand.gist) if kept is None else kept

    def _embed(self, text: str) -> Matrix:
        vector: Matrix = (self._fine.of_texts if self._fine else word_vectors.embed)([text])[0]
        return vector

    @cached_property
    def _fine(self) -> FineMeaning | None:
        return self._snapshot.models.fine()
