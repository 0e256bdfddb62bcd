"""Join strands into groups, the likest first."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count

from backstory.dream.themes.likeness import Strand
from backstory.model.notes import Note

ALIKE = 0.2
# Groups need more to become one than two strands do to be compared.
_ONE_WORK = 0.22
# A lone session needs more again within one repository, where neighbouring tasks share their words.
_NEIGHBOURS = 0.23
COMPARED = 12
MOST_SESSIONS = 60
# The rest of a score is the mean of all pairs, which is what stops a chain of neighbours.
_BEST_PAIR = 0.35


@dataclass(eq=False)
class Group:
    strands: list[Strand]
    themes: list[Note] = field(default_factory=list)
    """Those that it was made from. The first lives on."""
    members: set[str] = field(default_factory=set)
    barred: set[str] = field(default_factory=set)
    """What a person took out."""
    pinned: bool = False
    """A person has named or written it."""

    @property
    def is_lone(self) -> bool:
        return len({strand.member for strand in self.strands}) == 1

    @property
    def is_closed(self) -> bool:
        return any(theme.status != "current" for theme in self.themes)


def joined(
    groups: dict[Strand, Group],
    pairs: Iterable[tuple[Strand, Strand]],
    alike: Callable[[Strand, Strand], float],
) -> list[Group]:
    """Only groups that one of the `pairs` connects are compared."""
    tick = count()
    near: dict[Group, dict[Group, None]] = {group: {} for group in groups.values()}
    heap: list[tuple[float, int, Group, Group]] = []

    def offer(one: Group, other: Group) -> None:
        if one is other or other in near[one]:
            return
        near[one][other] = near[other][one] = None
        if _may_join(one, other):
            scores = [alike(a, b) for a in one.strands[-COMPARED:] for b in other.strands[-COMPARED:]]
            if (score := blended(scores)) >= _needed(one, other):
                heapq.heappush(heap, (-score, next(tick), one, other))

    for one, other in pairs:
        if alike(one, other) >= ALIKE:
            offer(groups[one], groups[other])
    while heap:
        _, _, first, second = heapq.heappop(heap)
        if first in near and second in near:
            neighbours = near.pop(first) | near.pop(second)
            near[both := _union(first, second)] = {}
            for neighbour in neighbours:
                if neighbour in near:
                    offer(both, neighbour)
    return list(near)


def blended(scores: list[float]) -> float:
    return _BEST_PAIR * max(scores) + (1 - _BEST_PAIR) * sum(scores) / len(scores) if scores else 0


def _needed(one: Group, other: Group) -> float:
    if (one.is_lone or other.is_lone) and len(
        {strand.project for strand in (*one.strands, *other.strands)}
    ) == 1:
        return _NEIGHBOURS
    return _ONE_WORK


def _may_join(one: Group, other: Group) -> bool:
    if one.barred & other.members or other.barred & one.members:
        return False
    if one.themes and other.themes and (one.is_closed or other.is_closed or (one.pinned and other.pinned)):
        return False
    return len(one.members | other.members) <= MOST_SESSIONS


def _union(*two: Group) -> Group:
    one, other = sorted(two, key=lambda group: (not group.pinned, not group.themes, -len(group.members)))
    return Group(
        sorted([*one.strands, *other.strands], key=lambda strand: (strand.time, strand.anchor)),
        [*one.themes, *other.themes],
        one.members | other.members,
        one.barred | other.barred,
        one.pinned,
    )
