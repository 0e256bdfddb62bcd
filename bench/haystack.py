"""A store's worth of turns: a labelled core, and as much filler as is wanted."""

import itertools
import random
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

from backstory.local.evaluation.sets import CorpusTurn, Scope, read_set

CORE_TURNS = 1000
FILLER_SETS = ("locomo", "longmemeval", "sde", "gitbugs", "swecontext")
SHORTEST_TURN = 150  # and no sentence is longer, so no turn is over twice that
SESSION_TURNS = (10, 60)
TOPICS_IN_A_SESSION = 4

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def core_and_topics(data: Path) -> tuple[Scope, list[list[str]]]:
    """Return the labelled core, and the sentences of every session that has no part in it."""
    sets = {name: read_set(data / name) for name in FILLER_SETS}
    parts = [sets["locomo"][0]]
    for scope in sets["longmemeval"]:
        wanted = {
            session for question in scope.questions if question.evidence for session in question.sessions
        }
        turns = [turn for turn in scope.turns if turn["session"] in wanted]
        if sum(len(part.turns) for part in parts) + len(turns) > CORE_TURNS:
            break
        if turns:
            parts.append(replace(scope, turns=turns))
    core = _pooled(parts)
    used = {part.name for part in parts}
    return core, topics_of([scope for its in sets.values() for scope in its if scope.name not in used], core)


def topics_of(scopes: list[Scope], core: Scope) -> list[list[str]]:
    # The sets share sessions among scopes. A copy of the core's words would be a right hit with no label.
    seen = {sentence for turn in core.turns for sentence in _sentences(turn["text"])}
    topics: dict[tuple[str, str], list[str]] = defaultdict(list)
    for scope in scopes:
        for turn in scope.turns:
            for sentence in _sentences(turn["text"]):
                if 20 <= len(sentence) <= SHORTEST_TURN and sentence not in seen:
                    seen.add(sentence)
                    topics[scope.name, turn["session"]].append(sentence)
    return [sentences for sentences in topics.values() if len(sentences) >= 10]


def filler(topics: list[list[str]], core: Scope, seed: int) -> Iterator[CorpusTurn]:
    """Yield distinct turns without end. A session keeps to a few topics, and to the core's span of time."""
    chance, seen = random.Random(seed), set()
    times = [datetime.fromisoformat(turn["time"]) for turn in core.turns if turn["time"]]
    for number in itertools.count():
        sentences = list(itertools.chain(*chance.sample(topics, TOPICS_IN_A_SESSION)))
        start = min(times) + (max(times) - min(times)) * chance.random()
        for position in range(chance.randint(*SESSION_TURNS)):
            while (text := _turn_text(sentences, chance)) in seen:
                pass
            seen.add(text)
            yield CorpusTurn(
                id=f"filler-{number}:{position}",
                session=f"filler-{number}",
                time=(start + timedelta(minutes=position)).isoformat(timespec="seconds"),
                speaker="assistant" if position % 2 else "user",
                text=text,
            )


def _turn_text(sentences: list[str], chance: random.Random) -> str:
    text = ""
    for sentence in chance.sample(sentences, 10):
        text = f"{text} {sentence}".lstrip()
        if len(text) >= SHORTEST_TURN:
            break
    return text


def _sentences(text: str) -> Iterator[str]:
    return (" ".join(sentence.split()) for sentence in _SENTENCE_END.split(text))


def _pooled(scopes: list[Scope]) -> Scope:
    turns, questions = [], []
    for scope in scopes:
        prefixed = f"{scope.name}/".__add__
        turns += [
            turn | {"id": prefixed(turn["id"]), "session": prefixed(turn["session"])} for turn in scope.turns
        ]
        questions += [
            replace(
                question,
                evidence=tuple(map(prefixed, question.evidence)),
                sessions=tuple(map(prefixed, question.sessions)),
                outdated=tuple(map(prefixed, question.outdated)),
            )
            for question in scope.questions
        ]
    return Scope("core", turns, questions)
