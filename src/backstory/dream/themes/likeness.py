"""How surely two strands belong to one piece of work."""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from backstory.dream.themes.cues import BRANCH, FILE, OPENING, TICKET, WORD, Cue

# A branch or a ticket with more sessions than this is somebody's trunk, or an epic.
MOST_ON_ONE_NAME = 20
_NAME_LASTS_DAYS = 45
_FADES_IN_DAYS = 14
_WORDS, _MEANING, _FILES = 1.0, 0.3, 0.1
_GIST_WORDS = 28
_ONE_REPOSITORY = 0.68
_LASTING = 0.6
_OTHER_NAMES = 0.7
_FEW_WORDS = 0.2
# As if each strand had said something more that the other did not, so that a few shared words prove little.
_UNSAID = 60.0

Rarity = Callable[[Collection[str]], dict[str, tuple[int, float]]]
"""In how many sessions each cue stands, and what it is worth."""


@dataclass(frozen=True, eq=False)
class Strand:
    """A note is one too, with its id for `member` and `anchor`."""

    member: str
    anchor: str
    """The id of its first turn."""
    project: str | None
    time: datetime
    cues: Mapping[str, Cue]
    rarity: Rarity
    is_trimmed: bool = False
    """It has only some of its cues."""

    @cached_property
    def weights(self) -> dict[str, float]:
        rarities = self.rarity(self.cues)
        return {key: cue.weight * rarities[key][1] for key, cue in sorted(self.cues.items())}

    @cached_property
    def words(self) -> dict[str, float]:
        return self._scaled(WORD)

    @cached_property
    def files(self) -> dict[str, float]:
        return self._scaled(FILE, unsaid=_UNSAID / 6)

    @cached_property
    def names(self) -> set[str]:
        named = [key for key in self.cues if key.startswith((BRANCH, TICKET))]
        return {key for key, (count, _) in self.rarity(named).items() if count <= MOST_ON_ONE_NAME}

    @cached_property
    def gist(self) -> str:
        """Its telling words, whose meaning parts two pieces of work better than that of its sentences.

        It owes nothing to the rest of the store, so that its vector can be kept.
        """
        keys = [key for key in self.cues if key.startswith(WORD)]
        best = sorted(keys, key=lambda key: -self.cues[key].weight)[:_GIST_WORDS]
        return " ".join(self.cues[key].word for key in keys if key in best)

    @cached_property
    def past_opening(self) -> "Strand":
        return replace(
            self,
            cues={key: cue for key, cue in self.cues.items() if cue.turn != self.anchor or key in self.names},
            is_trimmed=True,
        )

    def _scaled(self, kind: str, unsaid: float = _UNSAID) -> dict[str, float]:
        its = {key: weight for key, weight in self.weights.items() if key.startswith(kind)}
        length = math.sqrt(unsaid + sum(weight**2 for weight in its.values()))
        return {key: weight / length for key, weight in its.items()}


def likeness(one: Strand, other: Strand, nearness: Callable[[Strand, Strand], float]) -> float:
    """1 for a shared branch or ticket. Otherwise far less."""
    days = abs((one.time - other.time).total_seconds()) / 86400
    shared = one.names & other.names
    if any(key.startswith(TICKET) for key in shared):
        return 1.0
    if shared and days < _NAME_LASTS_DAYS and not _only_checked_out(one, other, min(shared)):
        return 1.0
    if any(key.startswith(OPENING) for key in one.cues.keys() & other.cues.keys()):
        # Both began from one template, so only what came of it counts.
        one, other = one.past_opening, other.past_opening
    if not (one.words and other.words):
        return 0.0
    words, meaning = _product(one.words, other.words), max(nearness(one, other), 0)
    meaning *= min(len(one.words), len(other.words), 6) / 6
    score = _WORDS * words + _MEANING * meaning + _FILES * _product(one.files, other.files)
    # Each has a branch of its own in one repository, or a ticket of its own.
    kinds = (TICKET, BRANCH) if one.project == other.project else (TICKET,)
    if any(all(any(key.startswith(kind) for key in its.names) for its in (one, other)) for kind in kinds):
        score *= _OTHER_NAMES
    score *= _ONE_REPOSITORY if one.project == other.project else 1
    return score * (_LASTING + (1 - _LASTING) * math.exp(-days / _FADES_IN_DAYS))


def _only_checked_out(one: Strand, other: Strand, branch: str) -> bool:
    """Other work gets done on whichever branch is there, and a name such as "fixes" is used again."""
    if one.project != other.project or one.files.keys() & other.files.keys():
        return False
    is_vague = branch.startswith(f"{BRANCH}{one.project}:")
    return (is_vague or bool(one.files and other.files)) and _product(one.words, other.words) < _FEW_WORDS


def _product(one: Mapping[str, float], other: Mapping[str, float]) -> float:
    return sum(one[key] * other[key] for key in sorted(one.keys() & other.keys()))
