"""Cut turns and notes into the passages that are searched."""

import re

from backstory.model.history import Turn
from backstory.recall.terms import terms_of
from backstory.recall.traits import traits_of
from backstory.store.index import Passage

PASSAGE_LENGTH = 600
# Past this a turn is a pasted file or log. It is kept whole, and found by its beginning.
SEARCHED_LENGTH = 200_000

_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n|(?<=[.!?])\s|(?<=[。！？])", r"\s")]


def turn_passages(turn: Turn) -> list[Passage]:
    return passages_of(searched_text(turn))


def searched_text(turn: Turn) -> str:
    """Return the start of `store.index.BODY` that is worth searching. Routine output makes recall worse."""
    if turn.form in ("read", "edit", "todo"):
        return ""
    return f"{turn.text}\n{turn.output}" if turn.exit_code and turn.output else turn.text


def passages_of(text: str) -> list[Passage]:
    pieces = [(start, stop, text[start:stop]) for start, stop in spans(text[:SEARCHED_LENGTH])]
    return [Passage(start, stop, terms_of(piece), traits_of(piece)) for start, stop, piece in pieces]


def spans(text: str, length: int = PASSAGE_LENGTH) -> list[tuple[int, int]]:
    """Cover the text with pieces of about equal size that end at paragraphs or sentences where they can."""
    found, start = [], 0
    while (left := len(text) - start) > length:
        fair = left // -(-left // length)
        stop = _break_near(text, start + fair, start + fair // 2, start + length)
        found.append((start, stop))
        start = stop
    found.append((start, len(text)))
    return [(start, stop) for start, stop in found if text[start:stop].strip()]


def _break_near(text: str, wanted: int, earliest: int, latest: int) -> int:
    for pattern in _BREAKS:
        if ends := [match.end() for match in pattern.finditer(text, earliest, latest)]:
            return min(ends, key=lambda end: abs(end - wanted))
    return wanted
