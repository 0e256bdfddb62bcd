"""Questions, and what each should bring back."""

import difflib
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from backstory.local.evaluation.jsonl import Fields, at_line, read_lines
from backstory.model.errors import InputError
from backstory.model.plain import plain_name, plain_time

_EXPECTATIONS = ("evidence", "sessions", "evidence_sessions", "answer_contains")
_FIELDS = (*_EXPECTATIONS, "outdated", "project", "category", "scope", "time")


@dataclass(frozen=True, slots=True)
class Question:
    id: str
    text: str
    evidence: tuple[str, ...] = ()
    sessions: tuple[str, ...] = ()
    answer_contains: tuple[str, ...] = ()
    outdated: tuple[str, ...] = ()
    """Turns that hold a value which was changed later."""
    category: str = ""
    scope: str = ""
    project: str | None = None
    time: datetime | None = None
    line: int = 0

    @property
    def answerable(self) -> bool:
        return bool(self.evidence or self.sessions or self.answer_contains)


def read_questions(path: Path) -> list[Question]:
    questions: dict[tuple[str, str], Question] = {}
    for line, question in read_lines(path, _question):
        question = replace(question, id=question.id or f"line {line}", line=line)
        first = questions.setdefault((question.scope, question.id), question)
        if first is not question:
            raise at_line(path, line, f"Line {first.line} has the same `id`. Give each question its own.")
    if not questions:
        raise InputError(f'{path} holds no question. Write one on each line, like {{"text": "…"}}.')
    return list(questions.values())


def sampled(questions: Sequence[Question], size: int | None) -> list[Question]:
    """Draw the same questions on every run, and keep their order."""
    if size is None or size >= len(questions):
        return list(questions)
    return [questions[at] for at in sorted(random.Random(0).sample(range(len(questions)), size))]


def _question(fields: Fields) -> Question:
    text = fields.get("text")
    if not isinstance(text, str) or not text.strip():
        raise InputError("A question needs `text`, as a string.")
    _refuse_misspellings(fields)
    return Question(
        id=plain_name(fields, "id") or "",
        text=text,
        evidence=_strings(fields, "evidence"),
        sessions=_strings(fields, "sessions") or _strings(fields, "evidence_sessions"),
        answer_contains=_strings(fields, "answer_contains"),
        outdated=_strings(fields, "outdated"),
        category=plain_name(fields, "category") or plain_name(fields, "kind") or "",
        scope=plain_name(fields, "scope") or "",
        project=plain_name(fields, "project") or plain_name(fields, "cwd"),
        time=plain_time(fields.get("time")),
    )


def _refuse_misspellings(fields: Fields) -> None:
    # Other fields are allowed, so a slip in one of these would quietly turn into "expects silence".
    for name in sorted(fields.keys() - {*_FIELDS, "id", "text", "answer"}):
        for meant in difflib.get_close_matches(name, _FIELDS, n=1, cutoff=0.85):
            if meant not in fields:
                raise InputError(f"`{name}` is not a field. Write `{meant}`.")
    if "answer" in fields and fields.keys().isdisjoint(_EXPECTATIONS):
        raise InputError("`answer` is not scored. Put the words to look for in `answer_contains`.")


def _strings(fields: Fields, name: str) -> tuple[str, ...]:
    given = fields.get(name, [])
    values = (plain_name({name: value}, name) for value in (given if isinstance(given, list) else [given]))
    return tuple(dict.fromkeys(value.strip() for value in values if value and value.strip()))
