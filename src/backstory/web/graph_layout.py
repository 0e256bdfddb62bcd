"""Lay a graph out in columns. Each label has a box of its own, so that none can cover another."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean

from backstory.model.shelves import Graph

WIDTH, BOX_HEIGHT = 1000, 28
_PITCH, _TOP, _MARGIN, _SWEEPS = 36, 34, 4, 3
_WIDTHS = {"entity": 200, "theme": 250, "note": 310}


@dataclass(frozen=True, slots=True)
class Box:
    x: int
    y: int
    width: int


@dataclass(frozen=True, slots=True)
class Layout:
    height: int
    columns: dict[str, list[int]]
    """The places of each group's nodes, from the top."""
    boxes: dict[int, Box]
    curves: list[tuple[int, int, str]]
    """An edge's ends, and its SVG path."""
    neighbours: dict[int, list[int]]


def laid_out(graph: Graph) -> Layout:
    neighbours: dict[int, list[int]] = defaultdict(list)
    for one, other in graph.edges:
        neighbours[one].append(other)
        neighbours[other].append(one)
    listed = {group: [at for at, node in enumerate(graph.nodes) if node.group == group] for group in _WIDTHS}
    columns = {group: its for group, its in listed.items() if its}
    depth = {at: (row + 0.5) / len(its) for its in columns.values() for row, at in enumerate(its)}
    # Sorting each column by where its neighbours lie undoes most crossings.
    for its in [*columns.values()][::-1] * _SWEEPS:
        its.sort(key=lambda at: (fmean(depth[other] for other in neighbours[at] or [at]), at))
        depth |= {at: (row + 0.5) / len(its) for row, at in enumerate(its)}
    span = _PITCH * max(map(len, columns.values()), default=0)
    spare = WIDTH - 2 * _MARGIN - sum(_WIDTHS[group] for group in columns)
    gap = min(spare // max(len(columns) - 1, 1), 260)
    x = _MARGIN + (spare - gap * (len(columns) - 1)) // 2
    boxes: dict[int, Box] = {}
    for group, its in columns.items():
        boxes |= {at: Box(x, _TOP + round(depth[at] * span) - BOX_HEIGHT // 2, _WIDTHS[group]) for at in its}
        x += _WIDTHS[group] + gap
    curves = [(*ends, _curve(boxes[ends[0]], boxes[ends[1]])) for ends in graph.edges]
    return Layout(_TOP + span + _MARGIN, columns, boxes, curves, neighbours)


def _curve(one: Box, other: Box) -> str:
    left, right = sorted((one, other), key=lambda box: box.x)
    start, end = left.x + left.width, right.x
    if left.x == right.x:
        start, middle = end, end - 30
    else:
        middle = (start + end) // 2
    y1, y2 = left.y + BOX_HEIGHT // 2, right.y + BOX_HEIGHT // 2
    return f"M{start} {y1}C{middle} {y1} {middle} {y2} {end} {y2}"
