import gzip
import json

import pytest

from backstory import InputError
from backstory.local.evaluation.questions import read_questions, sampled
from backstory.local.evaluation.sets import read_set

TURN = '{"id": "t", "session": "s", "text": "café"}\n'
QUESTION = '{"id": "q", "text": "café?", "evidence": ["t"], "time": "2025-02-01"}\n'


def write_set(folder, corpus=TURN, questions=QUESTION):
    (folder / "corpus.jsonl").write_text(corpus, encoding="utf-8")
    (folder / "questions.jsonl").write_text(questions, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + QUESTION,
        QUESTION.replace("\n", "\r\n") + "\r\n  \r\n",
        QUESTION.replace("\n", "\r"),
        '{"ID": "q", "Text": "café?", "Evidence": "t", "time": "1 Feb 2025", "sessions": null, "note": 1}',
    ],
)
def test_questions_read_alike_however_they_were_saved(tmp_path, saved):
    (tmp_path / "clean").write_bytes(QUESTION.encode())
    (tmp_path / "saved.gz").write_bytes(gzip.compress(saved.encode()))

    assert read_questions(tmp_path / "saved.gz") == read_questions(tmp_path / "clean")


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        (b"My questions", "Not JSON"),
        ('{"text": "café"}'.encode("latin-1"), "UTF-8"),
        (b'{"a":' * 100_000, "Not JSON"),
        (b"[", "A JSON list"),
        (b'"text"', "Not an object"),
        (b'{"question": "why?"}', "needs `text`"),
        (b'{"text": "a", "session": "s"}', "Write `sessions`"),
        (b'{"text": "a", "Answer contains": "x"}', "Write `answer_contains`"),
        (b'{"text": "a", "answer": "x"}', "in `answer_contains`"),
        (b'{"text": "a", "evidence": [{}]}', "`evidence` must be"),
        (b'{"text": "a", "time": "01/02/2025"}', "ambiguous"),
        (b'{"text": "a", "id": "q"}', "Line 1 has the same `id`"),
    ],
    ids=range(12),
)
def test_a_bad_question_is_refused_by_its_line(tmp_path, line, fault):
    (tmp_path / "q.jsonl").write_bytes(QUESTION.encode() + b"\n" + line)

    with pytest.raises(InputError, match=f"q.jsonl, line 3: .*{fault}"):
        read_questions(tmp_path / "q.jsonl")


@pytest.mark.parametrize(
    ("files", "fault"),
    [
        ({"corpus": TURN * 2}, "corpus.jsonl, line 2: An earlier turn"),
        ({"corpus": TURN + '{"text": "a"}'}, "corpus.jsonl, line 2: A turn needs an `id`"),
        ({"questions": '{"text": "a", "evidence": ["x"]}'}, "line 1: Its scope has no turn 'x'"),
        ({"questions": '{"text": "a", "evidence_sessions": ["x"]}'}, "line 1: Its scope has no session 'x'"),
        ({"questions": '{"text": "a", "scope": "x"}'}, "line 1: The corpus has no turn in the scope 'x'"),
        ({"questions": "\n"}, "holds no question"),
    ],
)
def test_a_set_whose_labels_cannot_be_right_is_refused(tmp_path, files, fault):
    with pytest.raises(InputError, match=fault):
        read_set(write_set(tmp_path, **files))


def test_a_file_cut_short_is_refused(tmp_path):
    (tmp_path / "q.gz").write_bytes(gzip.compress(QUESTION.encode())[:-12])

    with pytest.raises(InputError, match="cannot be read"):
        read_questions(tmp_path / "q.gz")


def test_evidence_sessions_follow_from_the_evidence(tmp_path):
    [scope] = read_set(write_set(tmp_path))

    assert scope.questions[0].sessions == ("s",)


def test_a_sample_is_spread_out_and_the_same_each_time(tmp_path):
    (tmp_path / "q").write_text("\n".join(json.dumps({"text": str(n)}) for n in range(100)), encoding="utf-8")
    questions = read_questions(tmp_path / "q")

    sample = sampled(questions, 10)

    assert len(set(sample)) == 10
    assert sample == sampled(questions, 10) != questions[:10]
    assert sampled(questions, 1000) == questions
