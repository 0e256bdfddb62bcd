"""Sum a piece of work up in a line: in its own words where they stand alone, or else by its files."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from backstory.dream.themes.accounts import Account, Cited, main_files, telling
from backstory.recall.briefs.prose import clipped, sentences
from backstory.recall.relevance import subject_words

LONGEST = 130
_MOST_FILES = 3
_POLITE = re.compile(
    r"^\(a plan\) |^(?:(?:ok|now|please|let's|(?:can|could) (?:you|we)|i'd like (?:us )?to)\b\W*)+", re.I
)
_REPORTING = re.compile(r"^I(?:'ve| have)? (?=\w+ed\b)")
# A line that speaks to somebody, leans on the one before, or only looks at the work says nothing in an index.
_TALK = re.compile(
    r"[?:]$|\b(?:i|me|my|you|this|these|both)\b"
    r"|^(?:also|and|but|especially|here|it|no|so|that|then|yes|when|if|what|how|why|where)\b"
    r"|^(?:(?:re)?check|review|look|take a look|run|use|explain|tell|search|rebase)\b",
    re.IGNORECASE,
)
_BESIDE_THE_NAME = 0.6
# A line that accounts for less of the edits than this tells of one part only.
_MOST_OF_IT = 0.3


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    turn: str
    score: float
    edits: int
    is_headline: bool


def summary_of(accounts: Sequence[Account], worth: Mapping[str, float], name: str) -> tuple[str, list[str]]:
    """Return the text, and the turns that it rests on."""
    lines = sorted(_lines(accounts, worth, name), key=lambda line: (-line.score, line.text))
    chosen = [*lines[:1], *_second(lines)]
    said = "; ".join(clipped(line.text, LONGEST) for line in chosen)
    turns = [line.turn for line in chosen]
    edits = sum(turn.form == "edit" for account in accounts for turn in account.turns)
    files = _file_names(accounts, worth)
    if not files or (chosen and sum(line.edits for line in chosen) >= _MOST_OF_IT * edits):
        return said, turns
    if not chosen or not chosen[0].is_headline:
        return f"Changes to {_listed(files)}", [id for _, id in files]
    for count in range(len(files), 0, -1):
        if len(both := f"{said}; main files: {_listed(files[:count])}") <= LONGEST:
            return both, [*turns, *(id for _, id in files[:count])]
    return said, turns


def _second(lines: Sequence[_Line]) -> list[_Line]:
    """A headline that tells of more of the work than the first line does, or else one nearly as good."""
    others = [
        line
        for line in lines[1:]
        if line.is_headline and len(lines[0].text + line.text) < LONGEST
        if subject_words(line.text).keys() - subject_words(lines[0].text).keys()
    ]
    larger = [line for line in others if line.edits > 2 * max(lines[0].edits, 1)]
    return (larger or [line for line in others if line.score > 0.6 * lines[0].score])[:1]


def _lines(accounts: Sequence[Account], worth: Mapping[str, float], name: str) -> Iterator[_Line]:
    named = subject_words(name).keys()
    for account in accounts:
        for bonus, text, id in _offers(account):
            is_of_it, is_headline = bool(named & subject_words(text).keys()), (text, id) in account.headlines
            is_whole = len(text) > 12 and "[" not in text and not text.endswith("…")
            if is_whole and not _TALK.search(text) and (is_of_it or is_headline):
                weight = bonus * (1 if is_of_it else _BESIDE_THE_NAME) * (1 + account.edits[id]) ** 0.4
                score = weight * telling(text, worth) / max(len(text), 50) ** 0.7
                yield _Line(
                    text[0].upper() + text[1:].rstrip(".:"), id, score, account.edits[id], is_headline
                )


def _offers(account: Account) -> Iterator[tuple[float, str, str]]:
    yield from ((2.0, *cited) for cited in account.headlines)
    for number, (text, id) in enumerate(account.asks[:3]):
        for at, part in enumerate(sentences(text)[:2]):
            yield (0.6 if number else 1.2) / (1 + at / 2), _POLITE.sub("", part), id
    yield from ((0.5, _REPORTING.sub("", sentences(text)[0]), id) for text, id in account.outcomes)


def _file_names(accounts: Sequence[Account], worth: Mapping[str, float]) -> list[Cited]:
    names = {path.rpartition("/")[2]: id for path, id in main_files(accounts, worth)}
    return list(names.items())[:_MOST_FILES]


def _listed(files: Sequence[Cited]) -> str:
    return ", ".join(name for name, _ in files)
