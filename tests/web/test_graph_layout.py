import random
from itertools import combinations

import pytest

from backstory.model.shelves import Graph, Node
from backstory.web.graph_layout import BOX_HEIGHT, WIDTH, laid_out


@pytest.mark.parametrize("seed", range(20))
def test_boxes_lie_inside_the_picture_and_apart(seed):
    chance = random.Random(seed)
    groups = chance.choices(["entity", "theme", "note"], k=2 * seed)
    edges = tuple(pair for pair in combinations(range(len(groups)), 2) if chance.random() < 0.1)
    layout = laid_out(
        Graph(tuple(Node(str(at), group, "fact", "") for at, group in enumerate(groups)), edges)
    )

    assert sorted(layout.boxes) == list(range(len(groups)))
    for box in layout.boxes.values():
        assert (0 <= box.x <= WIDTH - box.width, 0 <= box.y <= layout.height - BOX_HEIGHT) == (True, True)
    for left, right in combinations(sorted(layout.boxes.values(), key=lambda box: box.x), 2):
        assert left.x + left.width < right.x or abs(left.y - right.y) > BOX_HEIGHT


def test_pairs_are_drawn_without_crossings():
    nodes = tuple(Node(str(at), "note" if at < 4 else "entity", "fact", "") for at in range(8))
    layout = laid_out(Graph(nodes, edges := ((0, 6), (1, 4), (2, 7), (3, 5))))
    assert [layout.boxes[one].y - layout.boxes[other].y for one, other in edges] == [0] * 4
