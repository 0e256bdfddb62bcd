"""A labelled set: a folder with a corpus of turns and questions about them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

from backstory.local.evaluation.jsonl import Fields, at_line, read_lines
from backstory.local.evaluation.questions import Question, read_questions, sampled
from backstory.model.errors import InputError
from backstory.model.plain import plain_name, plain_turn


class CorpusTurn(TypedDict):
    """As `Memory.record` takes it."""

    id: str
    session: str
    time: str | None
    speaker: str
    text: str


@dataclass(frozen=True, slots=True)
class Scope:
    """One haystack, and the questions that are asked of it alone."""

    name: str
    turns: list[CorpusTurn]
    questions: list[Question]


def read_set(folder: Path, *, sample: int | None = None) -> list[Scope]:
    """Return the scopes that have a question, or one of a `sample` of the questions."""
    questions_file, corpus_file = _file(folder, "questions"), _file(folder, "corpus")
    asked: dict[str, list[Question]] = defaultdict(list)
    for question in sampled(read_questions(questions_file), sample):
        asked[question.scope].append(question)
    corpus: dict[str, dict[str, CorpusTurn]] = {scope: {} for scope in asked}
    for line, (scope, turn) in read_lines(corpus_file, _scope_and_turn):
        if scope in corpus and corpus[scope].setdefault(turn["id"], turn) is not turn:
            raise at_line(corpus_file, line, "An earlier turn of this scope has this `id`. Make it unique.")
    return [_scope(name, corpus[name], questions, questions_file) for name, questions in asked.items()]


def _file(folder: Path, stem: str) -> Path:
    found = [path for path in (folder / f"{stem}.jsonl", folder / f"{stem}.jsonl.gz") if path.is_file()]
    if not found:
        raise InputError(
            f"{folder} has no {stem}.jsonl or {stem}.jsonl.gz. "
            "Give a set's folder, or a file of questions to ask of your own store."
        )
    if len(found) > 1:
        raise InputError(f"{folder} has both {stem}.jsonl and {stem}.jsonl.gz. Keep one of them.")
    return found[0]


def _scope_and_turn(fields: Fields) -> tuple[str, CorpusTurn]:
    session, turn = plain_turn(fields)
    if session is None or plain_name(fields, "id") is None:
        raise InputError("A turn needs an `id` and a `session`.")
    time = turn.time.isoformat() if turn.time else None
    return plain_name(fields, "scope") or "", CorpusTurn(
        id=turn.source_id.strip(), session=session.strip(), time=time, speaker=turn.speaker, text=turn.text
    )


def _scope(name: str, turns: dict[str, CorpusTurn], questions: list[Question], path: Path) -> Scope:
    sessions = {turn["session"] for turn in turns.values()}
    checked = []
    for question in questions:
        if not turns:
            where = f"in the scope {name!r}" if name else "without a `scope`, and this question names none"
            raise at_line(path, question.line, f"The corpus has no turn {where}.")
        unknown = [f"turn {id!r}" for id in (*question.evidence, *question.outdated) if id not in turns]
        unknown += [f"session {id!r}" for id in question.sessions if id not in sessions]
        if unknown:
            raise at_line(path, question.line, f"Its scope has no {unknown[0]}. Correct or remove that id.")
        of_evidence = tuple(dict.fromkeys(turns[id]["session"] for id in question.evidence))
        checked.append(replace(question, sessions=question.sessions or of_evidence))
    return Scope(name, list(turns.values()), checked)
