from pathlib import Path
from statistics import fmean

import pytest

from backstory.local.evaluation.measures import turn_scores
from backstory.local.evaluation.regressions import under_floors
from backstory.local.evaluation.report import report_of
from backstory.local.evaluation.runs import PROJECT, run_scope
from backstory.local.evaluation.sets import read_set

FLOORS = {"recall@10": 0.95, "all@5": 0.95}
# Low enough to allow one miss in a category, and no lower.
CATEGORY_FLOOR = 0.75
TOP_THREE_FLOOR = 0.85
UNASKED_FLOORS = {"silent": 0.9, "speaks": 0.3}


@pytest.fixture
def scope(memory):
    [scope] = read_set(Path(__file__).parent / "floor")
    memory.record(scope.turns, project=PROJECT)
    return scope


def misses(report):
    return [(result.text, result.missed) for result in report.results if result.missed]


def test_search_holds_its_floor_for_every_kind_of_query(memory, scope):
    report = report_of(list(run_scope(memory, scope)))

    assert under_floors(report, FLOORS) == [], misses(report)
    low = [name for name, its in report.categories.items() if its["recall@10"].value < CATEGORY_FLOOR]
    assert low == [], misses(report)


def test_the_evidence_comes_early(memory, scope):
    # Ten hits are a large part of so small a set, so recall@10 alone would miss a worse order.
    def recall(question):
        hits = memory.search(question.text, now=question.time, limit=3)
        return turn_scores(question, [hit.source_id for hit in hits])["recall@10"]

    assert fmean(recall(question) for question in scope.questions if question.evidence) >= TOP_THREE_FLOOR


def test_recall_unasked_holds_its_floor(memory, scope):
    report = report_of(list(run_scope(memory, scope, unasked=True)))

    assert under_floors(report, UNASKED_FLOORS) == [], misses(report)
