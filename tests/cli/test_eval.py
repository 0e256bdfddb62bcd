import json
import sys

import pytest
from click.testing import CliRunner

from backstory.cli.group import backstory

TURNS = [
    {"id": "1", "session": "hosting", "text": "Deploys go to Fly.io from the main branch."},
    {"id": "2", "session": "mail", "text": "Receipts are sent through Postmark."},
]
FOUND = {
    "text": "where do deploys go?",
    "sessions": ["hosting"],
    "answer_contains": "fly.io",
    "evidence": "1",
}
LOST = {"text": "which \x1b[31m[bold]queue?", "answer_contains": ["RabbitMQ"]}


def run(*arguments):
    return CliRunner().invoke(backstory, ["eval", *map(str, arguments)], catch_exceptions=False)


def write(path, *rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def values(result):
    return {name: measure["value"] for name, measure in json.loads(result.stdout)["measures"].items()}


@pytest.fixture
def questions(memory, tmp_path):
    memory.record(TURNS, project="shop")
    return write(tmp_path / "mine.jsonl", FOUND | {"project": "shop"}, LOST)


def test_each_scope_of_a_set_is_searched_alone_and_outside_the_persons_store(tmp_path, home):
    crowd = [{"scope": "b", "id": n, "session": n, "text": f"Where do deploys go? {n}"} for n in range(30)]
    write(tmp_path / "corpus.jsonl", *crowd, *(turn | {"scope": "a"} for turn in TURNS))
    write(
        tmp_path / "questions.jsonl",
        {"scope": "b", "text": "where do deploys go?", "evidence": list(range(30)), "category": "$\\many$"},
        {"scope": "a", "text": "where do deploys go?", "evidence": ["1"], "category": "one"},
        {"scope": "a", "text": "unanswerable", "evidence": []},
    )

    report = json.loads(run(tmp_path, "--json", "--plot", tmp_path / "plot.png").stdout)

    assert report["measures"]["recall@10"]["questions"] == 2
    assert report["categories"]["one"]["recall@10"]["value"] == 1
    assert 0 < report["categories"]["$\\many$"]["recall@10"]["value"] <= 1 / 3
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    assert not (home / "backstory").exists()


def test_own_questions_are_scored_and_their_misses_listed_as_text(questions):
    assert values(run(questions, "--json")) == {"recall@10": 1, "session@5": 1, "answer@5": 0.5}
    missed = run(questions).stdout.partition("Missed: 1 question")[2]
    assert missed.split() == ["line", "2", "which", "\\x1b[31m[bold]queue?", "answer@5"]


def test_evidence_may_be_the_id_that_a_search_prints(memory, tmp_path):
    note = memory.remember("Invoices are numbered per calendar year.")

    result = run(write(tmp_path / "q", {"text": "invoice numbers", "evidence": [note.id]}), "--json")

    assert values(result) == {"recall@10": 1}


def test_asking_unasked_too_leaves_the_store_as_it_was(memory, questions):
    write(questions, FOUND, {"text": "Name a moon of Neptune", "cwd": "/nowhere/known"})
    before = memory.sessions(), memory.notes(), memory.suggest(FOUND["text"])

    assert values(run(questions, "--json"))["silent"] == 1
    assert values(run(questions, "--unasked", "--json"))["holds_answer"] == ("Fly.io" in before[2])
    assert (memory.sessions(), memory.notes(), memory.suggest(FOUND["text"])) == before


@pytest.mark.parametrize(
    ("floor", "fault"),
    [
        ("0.5", None),
        ("session@5=1", None),
        ("0.6", "answer@5 is 0.500, under the floor of 0.6"),
        ("quotes=0.1", "quotes was not measured"),
        ("speed=1", "no measure 'speed'"),
        ("80", "from 0 to 1"),
        ("nan", "from 0 to 1"),
    ],
)
def test_a_floor_sets_the_exit_code(questions, floor, fault):
    result = run(questions, "--min", floor)

    assert result.exit_code == (1 if fault else 0)
    assert (fault or "") in result.stderr


def test_a_baseline_fails_on_the_question_that_got_worse(memory, questions, tmp_path):
    baseline = tmp_path / "before.json"
    baseline.write_text(run(questions, "--json").stdout, encoding="utf-8")
    write(questions, LOST, FOUND)
    assert run(questions, "--baseline", baseline).exit_code == 0

    memory.forget("hosting")
    result = run(questions, "--baseline", baseline)

    assert result.exit_code == 1
    assert "line 2: session@5 fell from 1.00 to 0.00" in result.stderr
    assert "line 1" not in result.stderr


def test_a_baseline_that_could_never_fail_is_refused(questions, tmp_path):
    baseline = tmp_path / "before.json"
    baseline.write_text(run(questions, "--json").stdout, encoding="utf-8")

    assert (
        "shares no question" in run(write(questions, FOUND | {"text": "new"}), "--baseline", baseline).stderr
    )
    assert "is not a report" in run(questions, "--baseline", questions).stderr


def test_a_plot_without_matplotlib_says_what_to_install(questions, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)

    result = run(questions, "--plot", tmp_path / "plot.png")

    assert (result.exit_code, result.stdout) == (1, "")
    assert " matplotlib`" in result.stderr
