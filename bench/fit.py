"""Fit the ranking's weights on all sets together, and check them by leaving each set out.

    python -m bench.fit DATA

Stores and measured signals are kept in bench/.work/fit. The transformer only sees the best candidates under
the present weights, so run it again after a great change to `backstory.recall.ranking.WEIGHTS`.
"""

import argparse
import gzip
import json
import pickle
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize

from backstory import Memory
from backstory.clients.base import Machine
from backstory.local.ingest import ingest
from backstory.model.scopes import Caller
from backstory.operations.searching import standpoint_in
from backstory.recall import ranking
from backstory.recall.filters import Filters
from backstory.recall.hits import excerpt
from backstory.recall.searcher import Request
from backstory.settings import Settings
from backstory.store.found import read_found
from backstory.transport.in_process import InProcess

WORK = Path(__file__).parent / ".work/fit"
# A set's say in the loss, by how many questions it has and how sure its labels are.
SETS = {
    "locomo": 1.5,
    "longmemeval": 1.5,
    "swecontext": 1.0,
    "gitbugs": 0.7,
    "swecontext-sessions": 0.4,
    "sde": 0.3,
    "transcripts": 1.5,
}
BY_SESSION = ("swecontext-sessions", "sde")
KEPT = 150
SHRINKAGE = 1e-3


@dataclass
class Measured:
    """One question's best candidates."""

    signals: dict[str, np.ndarray]
    answers: np.ndarray
    sessions: np.ndarray
    right_sessions: set[str]
    evidence: int


def lines(path: Path) -> list[dict[str, Any]]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def stores(data: Path, name: str) -> Iterator[tuple[Path, list[dict[str, Any]]]]:
    """Yield each store of a set with its questions, building it if need be."""
    if name == "transcripts":
        home, store = WORK / "home", WORK / "transcripts"
        if not store.exists():
            with tarfile.open(data / name / "home.tar.xz") as archive:
                archive.extractall(home, filter="data")
            with closing(InProcess.open(store, Caller())) as transport:
                ingest(transport, Machine(home), Settings(commits=False))
        yield store, lines(data / name / "questions.jsonl")
        return
    questions, corpus = defaultdict(list), defaultdict(list)
    for question in lines(data / name / "questions.jsonl.gz"):
        questions[question["scope"]].append(question)
    for scope, asked in questions.items():
        if not (store := WORK / name / scope).exists():
            for turn in [] if corpus else lines(data / name / "corpus.jsonl.gz"):
                corpus[turn["scope"]].append(turn)
            with Memory.open(store) as memory:
                memory.record(corpus[scope])
        yield store, asked


def measure(data: Path, name: str) -> list[Measured]:
    measured, models = [], None
    for store, questions in stores(data, name):
        with closing(InProcess.open(store, Caller())) as transport:
            searcher = transport.context.searcher
            models = searcher.models = models or searcher.models
            measured += [
                _measure(transport, one) for one in questions if one.get("evidence") or one.get("sessions")
            ]
    return measured


def _measure(transport: InProcess, question: dict[str, Any]) -> Measured:
    context = transport.context
    now = (
        datetime.fromisoformat(question["time"]).replace(tzinfo=UTC)
        if "time" in question
        else context.clock()
    )
    request = Request(question["text"], Caller(), now, standpoint_in(context, question.get("cwd")), Filters())
    with context.store.read() as connection:
        ranked = context.searcher.rank(connection, request)
        top = np.argsort(-ranked.scores)[:KEPT]
        ids = ranked.candidates.passages[top].tolist()
        found = list(map(read_found(connection, ids).get, ids))
    if wanted := question.get("answer_contains"):
        answers = [any(text in excerpt(one) for text in wanted) for one in found]
    else:
        answers = [one.source_id in question["evidence"] for one in found]
    return Measured(
        {name: values[top] for name, values in ranked.candidates.signals.items()},
        np.array(answers),
        np.array([one.session for one in found]),
        set(question.get("evidence_sessions") or question["sessions"]),
        len(set(question.get("evidence", ()))),
    )


class Table:
    """A set's questions as padded arrays: question, candidate, signal."""

    def __init__(self, name: str, questions: list[Measured], signals: list[str]) -> None:
        self.name, self.questions = name, questions
        self.values = np.zeros((len(questions), KEPT, len(signals)), np.float32)
        self.real, self.answers, self.right = (np.zeros((len(questions), KEPT), bool) for _ in range(3))
        for row, one in enumerate(questions):
            count = len(one.answers)
            self.real[row, :count], self.answers[row, :count] = True, one.answers
            self.right[row, :count] = np.isin(one.sessions, list(one.right_sessions))
            for column, signal in enumerate(signals):
                self.values[row, :count, column] = one.signals.get(signal, 0)

    def loss(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Softmax loss, with its gradient."""
        scores = (self.values @ weights.astype(np.float32)).astype(np.float64)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True)) * self.real + 1e-30
        if self.name in BY_SESSION:
            loss, slope = _any_of(odds, self.right)
        elif self.name == "transcripts":
            loss, slope = (
                0.7 * a + 0.3 * b
                for a, b in zip(_any_of(odds, self.answers), _any_of(odds, self.right), strict=True)
            )
        else:
            loss, slope = _each_of(odds, self.answers)
        share = SETS[self.name] / len(self.questions)
        return share * loss, share * (
            slope.astype(np.float32).ravel() @ self.values.reshape(-1, len(weights))
        )

    def figures(self, weights: np.ndarray) -> str:
        """An estimate from the kept candidates. `backstory eval` gives the real figures."""
        rows = []
        for one, scores in zip(self.questions, self.values @ weights, strict=True):
            scores = scores[: len(one.answers)]
            crowding = ranking.crowding(scores, np.unique(one.sessions, return_inverse=True)[1])
            order = np.argsort(-scores - ranking.WEIGHTS["crowding"] * crowding)
            sessions = one.sessions[order]
            if self.name == "transcripts":
                rows.append([bool(one.right_sessions & set(sessions[:5])), one.answers[order[:5]].any()])
            else:
                all_five = one.right_sessions <= set(list(dict.fromkeys(sessions))[:5])
                rows.append([one.answers[order[:10]].sum() / one.evidence, all_five])
        first, second = np.mean(rows, axis=0)
        if self.name == "transcripts":
            return f"{first * len(rows):.0f}; {second * len(rows):.0f}"
        return f"{second:.3f}" if self.name in BY_SESSION else f"{first:.3f}; {second:.3f}"


def _any_of(odds: np.ndarray, right: np.ndarray) -> tuple[float, np.ndarray]:
    """Some right candidate should lead."""
    counted = right.any(axis=1, keepdims=True)
    good, total = (odds * right).sum(axis=1, keepdims=True) + 1e-30, odds.sum(axis=1, keepdims=True)
    return (counted * np.log(total / good)).sum(), counted * (odds / total - odds * right / good)


def _each_of(odds: np.ndarray, right: np.ndarray) -> tuple[float, np.ndarray]:
    """Each right candidate should beat all of the wrong ones."""
    wrong = (odds * ~right).sum(axis=1, keepdims=True)
    share = right / np.maximum(right.sum(axis=1, keepdims=True), 1)
    pull = share / (odds + wrong)
    return (share * np.log1p(wrong / odds)).sum(), odds * ~right * pull.sum(
        axis=1, keepdims=True
    ) - pull * wrong


def fit(tables: list[Table], signals: list[str]) -> tuple[np.ndarray, float]:
    """Signals that the sets cannot judge keep the weights that were chosen for them."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        losses, slopes = zip(*(table.loss(weights) for table in tables), strict=True)
        return sum(losses) + SHRINKAGE * weights @ weights, sum(slopes) + 2 * SHRINKAGE * weights

    start = np.array([ranking.WEIGHTS.get(name, 0) for name in signals])
    bounds = [(ranking.CHOSEN.get(name), ranking.CHOSEN.get(name)) for name in signals]
    result = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"ftol": 1e-6})
    return result.x, result.fun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--measure", nargs="*", default=SETS, help="sets to measure again (default: all)")
    arguments = parser.parse_args()
    WORK.mkdir(parents=True, exist_ok=True)
    for name in arguments.measure:
        (WORK / f"{name}.pickle").write_bytes(
            pickle.dumps([vars(one) for one in measure(arguments.data, name)])
        )
    signals = list(ranking.WEIGHTS)
    tables = [Table(name, load(name), signals) for name in SETS]
    weights, _ = fit(tables, signals)
    print(
        json.dumps({name: round(weight, 2) for name, weight in zip(signals, weights, strict=True)}, indent=4)
    )
    print("\n| set | fitted on all | fitted without it |\n|---|---|---|")
    for table in tables:
        # The two swecontext sets share their questions, so they leave together.
        others = [other for other in tables if other.name.split("-")[0] != table.name.split("-")[0]]
        print(f"| {table.name} | {table.figures(weights)} | {table.figures(fit(others, signals)[0])} |")


def load(name: str) -> list[Measured]:
    return [Measured(**fields) for fields in pickle.loads((WORK / f"{name}.pickle").read_bytes())]


if __name__ == "__main__":
    main()
