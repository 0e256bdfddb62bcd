"""Share a budget among sections, and set them as text whose structure only we can write."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from backstory.model.framing import framed
from backstory.model.results import Brief
from backstory.recall.briefs.tokens import estimate_tokens

_UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\U000e0000-\U000e007f]")
_FRAME = re.compile(r"\[(?=\W{0,3}(?:end of )?backstory memory)", re.IGNORECASE)
_WRAPPER = re.compile(r"<(?=/?(?:system[-_]reminder|\w+_context|[\w-]+-hook)>)", re.IGNORECASE)


def inline(text: str) -> str:
    """Keep the words on one line, where they can start no heading and close no frame."""
    text = " ".join(text.split())
    if not text.isprintable():
        text = _UNSEEN.sub("", text)
    if "[" in text:
        text = _FRAME.sub("(", text)
    return _WRAPPER.sub("‹", text) if "<" in text else text


@dataclass(frozen=True)
class Line:
    item: int
    """Items are shown in this order, whatever the order in which they are offered."""
    text: str
    """It begins with words of ours, never with stored text."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    detail: int = 0
    """Above 0, the line goes under its item's first line, and only with it."""

    @cached_property
    def shown(self) -> str:
        return ("  " if self.detail else "- ") + inline(self.text)

    @cached_property
    def size(self) -> tuple[int, int]:
        return _size(self.shown)


@dataclass(frozen=True)
class Section:
    name: str
    """What its items are called where some are left out; empty if that is not worth saying."""
    heading: str
    lines: Sequence[Line]
    """The most wanted first. A later line for the same item and detail is a fuller wording of it."""
    weight: float = 1
    more: int = 0
    """Items that exist and are not offered."""
    reasons: Mapping[str, str] = field(default_factory=dict)
    uncounted: bool = False
    """There may be still more, which were not read."""
    core: bool = False
    """It takes what it needs before the others share the rest."""

    @property
    def title(self) -> str:
        return f"## {inline(self.heading)}"


@dataclass(frozen=True)
class _Filling:
    lines: dict[tuple[int, int], Line]
    used: float
    wants_more: bool


@dataclass(frozen=True)
class _Budget:
    tokens: int
    bytes: float

    def share(self, size: tuple[int, int]) -> float:
        return max(size[0] / self.tokens, size[1] / self.bytes)


def lay_out(sections: Iterable[Section], tokens: int, cap: int | None = None) -> Brief:
    offered = [section for section in sections if section.lines]
    if not offered or not tokens or cap == 0:
        return Brief()
    budget = _Budget(tokens, cap or float("inf"))
    room = 1 - budget.share(_size(framed("")))
    fillings = _shared_out(offered, room, budget)
    # The notice of what was left out needs room too, and making room may lengthen it.
    reserved = 0.0
    while (needed := budget.share(_size(_notice(offered, _left_out(offered, fillings))))) > reserved:
        reserved = needed
        fillings = _shared_out(offered, room - reserved, budget)
    body: list[str] = []
    reasons: dict[str, str] = {}
    for section, filling in zip(offered, fillings, strict=True):
        if lines := [line for _, line in sorted(filling.lines.items())]:
            body += [section.title, *(line.shown for line in lines)]
            for part in (section.reasons, *(line.reasons for line in lines)):
                reasons |= {id: why for id, why in part.items() if id not in reasons}
    if not body:
        return Brief()
    left_out = _left_out(offered, fillings)
    text = framed("\n".join([*body, _notice(offered, left_out)]))
    return Brief(text, reasons, left_out, estimate_tokens(text))


def _shared_out(sections: list[Section], room: float, budget: _Budget) -> list[_Filling]:
    """Each section gets its share, then a share of what others left, then the rest goes by weight."""
    fillings = [_Filling({}, 0, True) for _ in sections]
    by_weight = sorted(range(len(sections)), key=lambda number: -sections[number].weight)
    for number in (number for number in by_weight if sections[number].core):
        spare = room - sum(filling.used for filling in fillings)
        fillings[number] = _filled(sections[number], spare, budget)
    for in_shares in (True, True, False):
        hungry = [number for number in by_weight if fillings[number].wants_more and not sections[number].core]
        weights = sum(sections[number].weight for number in hungry)
        spare = room - sum(filling.used for filling in fillings)
        for number in hungry:
            if in_shares:
                extra = spare * sections[number].weight / weights
            else:
                extra = room - sum(filling.used for filling in fillings)
            fillings[number] = _filled(sections[number], fillings[number].used + extra, budget)
    return fillings


def _filled(section: Section, room: float, budget: _Budget) -> _Filling:
    chosen: dict[tuple[int, int], Line] = {}
    used, misses = budget.share(_size(section.title)), 0
    for line in section.lines:
        if line.detail and (line.item, 0) not in chosen:
            continue
        shorter = chosen.get((line.item, line.detail))
        extra = budget.share(line.size) - (budget.share(shorter.size) if shorter else 0)
        if used + extra <= room:
            chosen[line.item, line.detail] = line
            used += extra
        elif (misses := misses + 1) > 12:  # what is still small enough is by now the least wanted
            break
    return _Filling(chosen, used if chosen else 0, misses > 0)


def _left_out(sections: list[Section], fillings: list[_Filling]) -> dict[str, int]:
    counts: dict[str, int] = {}
    for section, filling in zip(sections, fillings, strict=True):
        missing = {line.item for line in section.lines} - {item for item, _ in filling.lines}
        if section.name and (count := len(missing) + section.more):
            counts[section.name] = counts.get(section.name, 0) + count
    return counts


def _notice(sections: list[Section], left_out: dict[str, int]) -> str:
    uncounted = {section.name for section in sections if section.uncounted}
    counts = ", ".join(f"{name} ({count}{'+' * (name in uncounted)})" for name, count in left_out.items())
    return (
        f"Left out: {counts}. " if counts else ""
    ) + "For more, use Backstory's `search`, or `show` an id."


def _size(line: str) -> tuple[int, int]:
    """Tokens and bytes, with the end of the line."""
    return estimate_tokens(line) + 1, len(line.encode()) + 1
