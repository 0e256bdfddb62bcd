"""Score one answer. Every measure runs from 0 to 1, and more is better."""

from collections.abc import Callable, Iterable, Sequence

from backstory.local.evaluation.questions import Question
from backstory.local.evaluation.sets import CorpusTurn

HITS = 10
TOP = 5
QUOTED_CHARACTERS = 80
QUOTED_TURNS = 2
_WIDER_LIMITS = (50, 250, 1000)

Scores = dict[str, float]

MEASURES = {
    "recall@10": "share of the evidence in the top 10 hits",
    "any@5": "an evidence session among the first 5 sessions",
    "all@5": "every evidence session among the first 5 sessions",
    "session@5": "a right session in the top 5 hits",
    "answer@5": "an answer string in the top 5 hits",
    "current_first": "current evidence outranks the outdated",
    "speaks": "unasked: speaks where there is an answer",
    "holds_answer": "unasked: holds an answer string",
    "quotes": "unasked: quotes two turns of the deciding session",
    "silent": "unasked: silent where there is no answer",
}


def turn_scores(question: Question, ids: Sequence[str]) -> Scores:
    """Score the ids of the hits, the best first."""
    scores: Scores = {}
    ids = ids[:HITS]
    if question.evidence:
        scores["recall@10"] = len(set(question.evidence) & set(ids)) / len(question.evidence)
    if question.outdated and set(question.evidence) - set(question.outdated):
        first = next((id for id in ids if id in question.evidence or id in question.outdated), None)
        scores["current_first"] = float(first is not None and first not in question.outdated)
    return scores


def session_scores(question: Question, sessions: Sequence[str]) -> Scores:
    """Score distinct sessions, the best first."""
    if not question.sessions:
        return {}
    found = [session in sessions[:TOP] for session in question.sessions]
    return {"any@5": float(any(found)), "all@5": float(all(found))}


def first_sessions(of_hits: Sequence[str], search: Callable[[int], Sequence[str]]) -> list[str]:
    """Return five distinct sessions, asking `search` for those of more hits while too few have come."""
    for limit in _WIDER_LIMITS:
        if len(set(of_hits)) >= TOP:
            break
        wider = search(limit)
        if len(wider) <= len(of_hits):
            break
        of_hits = wider
    return list(dict.fromkeys(of_hits))[:TOP]


def holds_answer(question: Question, texts: Iterable[str]) -> float:
    answers = [_spaced(answer).casefold() for answer in question.answer_contains]
    return float(any(answer in _spaced(text).casefold() for text in texts for answer in answers))


def unasked_scores(question: Question, said: str, corpus: Sequence[CorpusTurn] = ()) -> Scores:
    if not question.answerable:
        return {"silent": float(not said)}
    scores = {"speaks": float(bool(said))}
    if question.answer_contains:
        scores["holds_answer"] = holds_answer(question, [said])
    outdated = {turn["session"] for turn in corpus if turn["id"] in question.outdated}
    if corpus and (deciding := set(question.sessions) - outdated):
        quoted = (_quoted_turns(_spaced(said), session, corpus) for session in deciding)
        scores["quotes"] = float(bool(said) and max(quoted) >= QUOTED_TURNS)
    return scores


def tokens(texts: Iterable[str]) -> float:
    """An estimate that favours no model's tokenizer: four characters each."""
    return sum(map(len, texts)) / 4


def _quoted_turns(said: str, session: str, corpus: Sequence[CorpusTurn]) -> int:
    own = {_spaced(turn["text"]) for turn in corpus if turn["session"] == session}
    elsewhere = "\n".join(_spaced(turn["text"]) for turn in corpus if turn["session"] != session)

    def is_quoted(text: str) -> bool:
        runs = (text[at : at + QUOTED_CHARACTERS] for at in range(len(text) - QUOTED_CHARACTERS + 1))
        return any(part in said and part not in elsewhere for part in (text, *runs))

    return sum(map(is_quoted, own))


def _spaced(text: str) -> str:
    return " ".join(text.split())
