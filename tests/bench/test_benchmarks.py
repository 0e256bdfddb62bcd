import itertools
import json
import sys
from collections import Counter
from pathlib import Path

import pytest

from backstory.local.evaluation.report import report_of
from backstory.local.evaluation.runs import run_set
from backstory.local.evaluation.sets import read_set
from bench import haystack, peers, scale

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks read /proc")

SETS = Path(__file__).parents[1] / "recall"


@pytest.mark.thorough
def test_the_benchmark_scores_backstory_as_eval_does(tmp_path):
    systems = ["--systems", "backstory", "bm25"]
    peers.main([str(SETS), *systems, "--sample", "floor", "--full", "--out", str(tmp_path)])

    [comparison] = json.loads((tmp_path / "peers.json").read_bytes())["comparisons"]
    ours, bm25 = comparison["systems"].values()
    report = report_of(list(run_set(read_set(SETS / "floor"))))
    assert [ours[name] for name in peers.RECALL] == [report.measures[name].value for name in peers.RECALL]
    assert bm25["ratio_to_backstory"]["tokens"] == bm25["tokens"] / report.tokens
    assert f"| recall@10 | {ours['recall@10']:.3f} |" in (tmp_path / "peers.md").read_text(encoding="utf-8")
    assert (tmp_path / "peers.png").read_bytes().startswith(b"\x89PNG")


def test_bm25_gives_the_published_baseline(shared):
    figures = peers.measure("bm25", peers.chosen_scopes(shared / "data", "locomo"))

    assert [round(figures[name], 3) for name in peers.RECALL] == [0.527, 0.879, 0.772]


def test_filler_is_distinct_chat_sized_repeatable_and_free_of_the_core(shared):
    core, *others = read_set(shared / "data/locomo")
    topics = haystack.topics_of([core, *others], core)

    def made(seed):
        return list(itertools.islice(haystack.filler(topics, core, seed), 3000))

    turns = made(1)
    assert turns == made(1) != made(2)
    assert len({turn["text"] for turn in turns}) == len({turn["id"] for turn in turns}) == 3000
    assert all(150 <= len(turn["text"]) <= 300 for turn in turns)
    assert all(10 <= size <= 60 for size in list(Counter(turn["session"] for turn in turns).values())[:-1])
    everything = "\n".join(turn["text"] for turn in turns)
    assert [turn for turn in core.turns if len(turn["text"]) > 40 and turn["text"] in everything] == []


def test_a_store_grows_within_its_budget_and_is_reused(tmp_path):
    [scope] = read_set(SETS / "floor")
    questions = [question for question in scope.questions if question.evidence]
    assert list(scale.grow("bm25", scope.turns, [12, 144], tmp_path, budget=0)) == [12]

    seconds = scale.grow("bm25", scope.turns, [12, 144], tmp_path, budget=float("inf"))

    assert scale.grow("bm25", [], [12, 144], tmp_path, budget=0) == seconds
    small, grown = (scale.measure("bm25", tmp_path / size, questions)["recall@10"] for size in ("12", "144"))
    assert small < grown == peers.measure("bm25", peers.chosen_scopes(SETS, "floor"))["recall@10"]
