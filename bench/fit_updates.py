"""Fit the rule that tells a changed fact from a look-alike, and check it by leaving each set of pairs out.

python -m bench.fit_updates
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from backstory.recall.changes_of_mind import RELATED, WEIGHTS, Statement, signs_of_update
from backstory.recall.fine_meaning import FineMeaning
from backstory.recall.models import Models
from backstory.recall.terms import terms_of
from backstory.settings import Settings

PAIRS = Path(__file__).parents[1] / "tests/recall/pairs"
# Most related notes are no update, and would otherwise drown those that are.
UPDATE_WEIGHT = 2
SHRINKAGE = 0.1


def examples(path: Path, fine: FineMeaning) -> Iterator[tuple[list[float], str]]:
    """Yield each older note beside every later one that is related, as "changed", "alike" or "other"."""
    pairs = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    texts = [pair[age] for age in ("older", "newer") for pair in pairs]
    vectors, said = fine.of_texts(texts), list(map(Statement.of, texts))
    nearness = fine.scaled(vectors @ vectors.T)
    for old, pair in enumerate(pairs):
        asked = fine.scaled(vectors @ fine.of_queries([pair["question"]])[0])
        terms = set(terms_of(pair["question"]))
        for new in range(old + 1, len(texts)):
            if nearness[old, new] >= RELATED:
                signs = signs_of_update(
                    said[new], said[old], terms, nearness[old, new], asked[new] / asked[old]
                )
                label = path.stem.partition("-")[0] if new == old + len(pairs) else "other"
                yield [signs[name] for name in WEIGHTS], label


def fit(signs: np.ndarray, is_update: np.ndarray) -> np.ndarray:
    side, say = np.where(is_update, 1, -1), np.where(is_update, UPDATE_WEIGHT, 1)

    def loss(weights: np.ndarray) -> float:
        return say @ np.logaddexp(0, -side * (signs @ weights)) + SHRINKAGE * weights[1:] @ weights[1:]

    return minimize(loss, np.zeros(len(WEIGHTS))).x


def main() -> None:
    fine = Models(Settings(), "fetch").fine()
    rows = [
        (*example, path.stem.partition("-")[2])
        for path in sorted(PAIRS.glob("*.jsonl"))
        for example in examples(path, fine)
    ]
    signs, labels, sets = map(np.array, zip(*rows, strict=True))
    is_update = labels == "changed"
    print(json.dumps(dict(zip(WEIGHTS, fit(signs, is_update).round(1).tolist(), strict=True)), indent=4))
    right = np.zeros(len(rows), bool)
    for held in (sets == one for one in np.unique(sets)):
        right[held] = (signs[held] @ fit(signs[~held], is_update[~held]) > 0) == is_update[held]
    print("\n| related pairs | judged rightly, fitted without their set |\n|---|---|")
    for label in ("changed", "alike", "other"):
        print(f"| {label} | {right[labels == label].sum()} of {(labels == label).sum()} |")


if __name__ == "__main__":
    main()
