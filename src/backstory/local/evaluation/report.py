"""Sum up the outcomes of many questions. A report's fields are those of `--json`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median

from backstory.local.evaluation.measures import MEASURES, Scores
from backstory.local.evaluation.questions import Question


@dataclass(frozen=True, slots=True)
class Outcome:
    question: Question
    scores: Scores
    tokens: float | None = None
    """In the top 10 hits. None where nothing was searched for."""
    milliseconds: float | None = None
    unasked_tokens: float | None = None


@dataclass(frozen=True, slots=True)
class Measure:
    value: float
    questions: int


@dataclass(frozen=True, slots=True)
class Latency:
    median: float
    p95: float


@dataclass(frozen=True, slots=True)
class Result:
    id: str
    scope: str
    text: str
    category: str
    scores: Scores
    missed: list[str]


@dataclass(frozen=True, slots=True)
class Report:
    measures: dict[str, Measure]
    categories: dict[str, dict[str, Measure]]
    tokens: float | None
    unasked_tokens: float | None
    """The mean over the times that it spoke."""
    latency_ms: Latency | None
    results: list[Result]


def report_of(outcomes: Sequence[Outcome]) -> Report:
    by_category: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        by_category.setdefault(outcome.question.category, []).append(outcome)
    tokens = [outcome.tokens for outcome in outcomes if outcome.tokens is not None]
    spoken = [outcome.unasked_tokens for outcome in outcomes if outcome.unasked_tokens]
    times = [outcome.milliseconds for outcome in outcomes if outcome.milliseconds is not None]
    return Report(
        measures=_means(outcomes),
        categories={
            name: means for name, its in sorted(by_category.items()) if name and (means := _means(its))
        },
        tokens=fmean(tokens) if tokens else None,
        unasked_tokens=fmean(spoken) if spoken else None,
        latency_ms=latency_of(times) if times else None,
        results=[_result(outcome.question, outcome.scores) for outcome in outcomes if outcome.scores],
    )


def latency_of(times: Sequence[float]) -> Latency:
    return Latency(median(times), sorted(times)[math.ceil(0.95 * len(times)) - 1])


def _means(outcomes: Sequence[Outcome]) -> dict[str, Measure]:
    scored = {name: [one.scores[name] for one in outcomes if name in one.scores] for name in MEASURES}
    return {name: Measure(fmean(values), len(values)) for name, values in scored.items() if values}


def _result(question: Question, scores: Scores) -> Result:
    missed = [name for name, score in scores.items() if score < 1]
    return Result(question.id, question.scope, question.text, question.category, scores, missed)
