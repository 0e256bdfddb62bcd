"""Put questions to a store."""

import secrets
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from backstory.local.evaluation import measures
from backstory.local.evaluation.measures import HITS, TOP, Scores
from backstory.local.evaluation.questions import Question
from backstory.local.evaluation.report import Outcome
from backstory.local.evaluation.sets import Scope
from backstory.memory import Memory
from backstory.model.locations import with_store
from backstory.model.results import Hit
from backstory.model.scopes import Caller
from backstory.operations.context import Context
from backstory.recall.models import Models
from backstory.recall.searcher import Searcher
from backstory.settings import Settings
from backstory.store.database import Store
from backstory.transport.in_process import InProcess

PROJECT = "evaluation"


def run_set(
    scopes: Iterable[Scope], *, unasked: bool = False, database: str | None = None
) -> Iterator[Outcome]:
    """Record each scope in a store of its own, which is then thrown away."""
    for scope in scopes:
        with _throwaway_memory(database) as memory:
            memory.record(scope.turns, project=PROJECT)
            yield from run_scope(memory, scope, unasked=unasked)


@contextmanager
def _throwaway_memory(database: str | None) -> Iterator[Memory]:
    with tempfile.TemporaryDirectory(prefix="backstory-eval-") as folder:
        store = Store(with_store(database, f"eval-{secrets.token_hex(8)}") if database else Path(folder))
        try:
            settings = Settings()
            yield Memory(
                InProcess(Context(store, Searcher(store, Models(settings, "fetch")), settings, Caller()))
            )
        finally:
            store.destroy()


def run_scope(memory: Memory, scope: Scope, *, unasked: bool = False) -> Iterator[Outcome]:
    """Ask a store that holds the scope's turns, and nothing else, in the project `PROJECT`."""
    for question in scope.questions:
        scores: Scores = {}
        tokens = milliseconds = said = None
        if question.answerable:
            hits, milliseconds = _timed_search(memory, question, None)
            tokens = measures.tokens(hit.text for hit in hits)
            scores = _hit_scores(question, hits) | _session_scores(memory, question, hits)
        if unasked:
            said = _suggest(memory, question, PROJECT)
            scores |= measures.unasked_scores(question, said, scope.turns)
        yield Outcome(question, scores, tokens, milliseconds, measures.tokens([said]) if said else None)


def run_questions(
    memory: Memory, questions: Iterable[Question], *, unasked: bool = False
) -> Iterator[Outcome]:
    """Ask a person's own store, which is only read. A question that expects nothing expects silence."""
    for question in questions:
        scores: Scores = {}
        tokens = milliseconds = said = None
        if question.answerable:
            hits, milliseconds = _timed_search(memory, question, question.project)
            tokens = measures.tokens(hit.text for hit in hits)
            scores = _hit_scores(question, hits)
            if question.sessions:
                scores["session@5"] = float(any(hit.session in question.sessions for hit in hits[:TOP]))
        if unasked or not question.answerable:
            said = _suggest(memory, question, question.project)
            scores |= measures.unasked_scores(question, said)
        yield Outcome(question, scores, tokens, milliseconds, measures.tokens([said]) if said else None)


def _timed_search(memory: Memory, question: Question, project: str | None) -> tuple[list[Hit], float]:
    start = time.perf_counter()
    hits = memory.search(question.text, project=project, limit=HITS, now=question.time, sources=False)
    return hits, (time.perf_counter() - start) * 1000


def _suggest(memory: Memory, question: Question, project: str | None) -> str:
    return memory.suggest(question.text, project=project, now=question.time)


def _hit_scores(question: Question, hits: list[Hit]) -> Scores:
    # A label may give the id that a search prints, or the one that the turn's source gave it.
    labelled = {*question.evidence, *question.outdated}
    ids = [hit.id if hit.id in labelled else hit.source_id or hit.id for hit in hits]
    scores = measures.turn_scores(question, ids)
    if question.answer_contains:
        scores["answer@5"] = measures.holds_answer(question, (hit.text for hit in hits[:TOP]))
    return scores


def _session_scores(memory: Memory, question: Question, hits: list[Hit]) -> Scores:
    def sessions_of(found: list[Hit]) -> list[str]:
        return [hit.session for hit in found if hit.session]

    def wider(limit: int) -> list[str]:
        return sessions_of(memory.search(question.text, limit=limit, now=question.time, sources=False))

    return measures.session_scores(question, measures.first_sessions(sessions_of(hits), wider))
