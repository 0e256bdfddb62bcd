import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from backstory.local.evaluation import measures
from backstory.local.evaluation.questions import Question
from backstory.local.evaluation.report import Latency, Measure, Outcome, latency_of, report_of

LONG = "Retry only on 502, 503 and 504, three times at most, because anything else is a final answer."
CORPUS = [
    {"id": f"{session}:{number}", "session": session, "text": text}
    for session, texts in {
        "old": ["Retry on every error.", "Five times, then."],
        "new": [LONG, "Never\n retry a 401.", "Sounds good."],
        "other": ["Sounds good. Merging."],
    }.items()
    for number, text in enumerate(texts)
]
AMENDED = Question("q", "?", evidence=("new:0",), sessions=("old", "new"), outdated=("old:0",))


def test_recall_is_the_share_of_evidence_in_the_first_ten_hits():
    question = Question("q", "?", evidence=("a", "b", "c", "d"))

    assert measures.turn_scores(question, ["a", "a", *"1234567", "b", "c"]) == {"recall@10": 0.5}


@pytest.mark.parametrize(
    ("ids", "score"), [(["x", "new", "old"], 1), (["new"], 1), (["old", "new"], 0), (["old"], 0), (["x"], 0)]
)
@pytest.mark.parametrize("evidence", [("new",), ("old", "new")])
def test_current_evidence_must_be_found_and_come_before_the_outdated(ids, score, evidence):
    question = Question("q", "?", evidence=evidence, outdated=("old",))

    assert measures.turn_scores(question, ids)["current_first"] == score


def test_sessions_count_among_the_first_five():
    question = Question("q", "?", sessions=("e", "f"))

    assert measures.session_scores(question, list("abcdef")) == {"any@5": 1, "all@5": 0}
    assert measures.session_scores(question, list("fbcde")) == {"any@5": 1, "all@5": 1}
    assert measures.session_scores(question, list("abcdxe")) == {"any@5": 0, "all@5": 0}


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("abcdefgh"), st.integers(1, 80)), max_size=12))
def test_more_hits_are_asked_for_until_five_sessions_have_come(runs):
    ranking = [session for session, length in runs for _ in range(length)]

    found = measures.first_sessions(ranking[:10], lambda limit: ranking[:limit])

    assert found == list(dict.fromkeys(ranking))[:5]


@pytest.mark.parametrize(
    ("said", "score"),
    [
        (f"{LONG}\n> Never retry  a 401.", 1),
        (f"…{LONG[10:90]}… Never retry a 401.", 1),
        (f"…{LONG[10:89]}… Never retry a 401.", 0),
        (LONG, 0),
        (f"{LONG} Sounds good.", 0),
        ("Retry on every error. Five times, then.", 0),
        ("", 0),
    ],
)
def test_quoting_needs_two_turns_that_only_the_deciding_session_has(said, score):
    assert measures.unasked_scores(AMENDED, said, CORPUS)["quotes"] == score


def test_a_question_that_expects_nothing_is_scored_on_silence_alone():
    assert measures.unasked_scores(Question("q", "?"), "") == {"silent": 1}
    assert measures.unasked_scores(Question("q", "?"), "a brief") == {"silent": 0}


def test_an_answer_string_must_lie_within_one_hit():
    question = Question("q", "?", answer_contains=("absent", "port 8025"))

    assert measures.holds_answer(question, ["Open Port\n8025."]) == 1
    assert measures.holds_answer(question, ["Open port", "8025"]) == 0


def test_each_measure_is_a_mean_over_the_questions_that_it_applies_to():
    report = report_of(
        [
            Outcome(Question("1", "?", category="a"), {"recall@10": 1}, 100, 1),
            Outcome(Question("2", "?", category="b"), {"recall@10": 0.5}, 300, 3),
            Outcome(Question("3", "?", category="b"), {"silent": 0}, unasked_tokens=40),
        ]
    )

    assert report.measures == {"recall@10": Measure(0.75, 2), "silent": Measure(0, 1)}
    assert report.categories["b"] == {"recall@10": Measure(0.5, 1), "silent": Measure(0, 1)}
    assert (report.tokens, report.unasked_tokens) == (200, 40)
    assert [result.missed for result in report.results] == [[], ["recall@10"], ["silent"]]
    assert latency_of(range(100, 0, -1)) == Latency(50.5, 95)
