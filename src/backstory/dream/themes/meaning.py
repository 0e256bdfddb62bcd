"""How near two strands are in meaning, beyond what any two in their repositories share."""

from functools import cached_property

from backstory.dream.themes.index import CueIndex
from backstory.dream.themes.likeness import Strand
from backstory.recall import word_vectors
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.models import Models
from backstory.recall.vectors import COARSE_TO_NEARNESS, Matrix

_SAMPLED_SESSIONS = 24
# Each costs a call of the transformer, so only this many, spread over the sample, stand for it.
_EMBEDDED = 12
# As if a repository also had this many strands on other things, so that a young one is not all one subject.
_ASSUMED_STRANDS = 6
_COARSE_WORTH = 0.8


class Meaning:
    def __init__(self, index: CueIndex, models: Models) -> None:
        self._index, self._models = index, models
        self._vectors: dict[str, Matrix] = {}
        self._samples: dict[str | None, list[Strand]] = {}
        self._usual: dict[tuple[Strand, str | None], float] = {}

    def nearness(self, one: Strand, other: Strand) -> float:
        usual = (self._usual_in(one, other.project) + self._usual_in(other, one.project)) / 2
        return self.between(one, other) - max(usual, 0)

    def _usual_in(self, strand: Strand, project: str | None) -> float:
        if (strand, project) not in self._usual:
            if project not in self._samples:
                self._samples[project] = self._index.latest_in(project, _SAMPLED_SESSIONS)
            others = [one for one in self._samples[project] if one.member != strand.member and one.words]
            sample = self._samples[project]
            spread = {sample[at * len(sample) // _EMBEDDED] for at in range(_EMBEDDED)} if sample else set()
            scores = [self.between(strand, other) for other in others if other in spread] or [0]
            total = sum(scores) / len(scores) * len(others)
            self._usual[strand, project] = total / (len(others) + _ASSUMED_STRANDS)
        return self._usual[strand, project]

    def between(self, one: Strand, other: Strand) -> float:
        """Never less than `nearness`, and it needs no sample of their repositories."""
        cosine = self._vector(one) @ self._vector(other)
        return float(self._fine.scaled(cosine) if self._fine else _COARSE_WORTH * COARSE_TO_NEARNESS * cosine)

    def _vector(self, strand: Strand) -> Matrix:
        text = strand.gist
        if text not in self._vectors:
            self._vectors[text] = (self._fine.of_texts if self._fine else word_vectors.embed)([text])[0]
        return self._vectors[text]

    @cached_property
    def _fine(self) -> FineMeaning | None:
        return self._models.fine()
