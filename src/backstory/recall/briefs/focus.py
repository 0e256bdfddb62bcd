"""The focus brief: what was settled before about the subject of a prompt, in the words used then."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from backstory.model.framing import framed
from backstory.model.results import Brief, StoredTurn
from backstory.recall.briefs.layout import inline
from backstory.recall.briefs.tokens import estimate_tokens

MOST_CHARACTERS = 4000
DECIDING_LENGTHS = range(25, 601)

_HEADING = "## Earlier work on this. Where two records differ on one point, the later one stands."
_FOOTING = "Check that it still holds. To read more, `show` an id in Backstory."
_SETTLES = re.compile(
    r"\b(?:must|never|always|only|instead|rather|don't|do not|keep|stay|stays|wins?|rule|decided?|decision"
    r"|settled|agreed?|final|because|should|exactly|no longer)\b",
    re.IGNORECASE,
)
_LITERAL = re.compile(r"\d|`|\w_\w|\w\.\w|[\"']\S+[\"']")


@dataclass(frozen=True, slots=True)
class Quote:
    id: str
    source: str
    """The session or the kind of note, as its line names it."""
    speaker: str
    time: datetime
    text: str
    reason: str

    @property
    def line(self) -> str:
        return f"  {self.id} {inline(self.speaker)[:40]}: {inline(self.text)}"


def deciding_turns(around: Sequence[StoredTurn], matched: str) -> list[StoredTurn]:
    """Of the turns around a match, those that settle something, the likeliest first.

    A decision is spread over a chat: the person objects, gives a value, and the agent sums it up.
    """
    at = next((number for number, turn in enumerate(around) if turn.id == matched), 0)

    def merit(number: int) -> float:
        turn = around[number]
        sums_up = turn.form != "prompt" and all(later.form == "prompt" for later in around[number + 1 :][:1])
        said = bool(_SETTLES.search(turn.text)) + bool(_LITERAL.search(turn.text))
        return said + 1.5 * (turn.form == "prompt") + sums_up + (number > at) - abs(number - at) / 5

    fitting = [n for n, turn in enumerate(around) if n != at and len(turn.text) in DECIDING_LENGTHS]
    return [around[number] for number in sorted(fitting, key=merit, reverse=True) if merit(number) >= 2]


def focus_brief(quotes: Iterable[Quote], sources: list[str], cap: int | None) -> Brief:
    """Take each quote that still fits, the most wanted first, and set them out in the order of `sources`."""
    taken: dict[str, Quote] = {}
    text = ""
    for quote in quotes:
        if quote.id not in taken:
            longer = _set_out([*taken.values(), quote], sources)
            if len(longer) <= MOST_CHARACTERS and (cap is None or len(longer.encode()) <= cap):
                taken[quote.id], text = quote, longer
    return Brief(text, {id: quote.reason for id, quote in taken.items()}, tokens=estimate_tokens(text))


def _set_out(quotes: list[Quote], sources: list[str]) -> str:
    by_source: dict[str, list[Quote]] = {}
    for quote in sorted(quotes, key=lambda quote: quote.time):
        by_source.setdefault(quote.source, []).append(quote)
    lines = [_HEADING]
    for source, its in sorted(by_source.items(), key=lambda entry: sources.index(entry[0])):
        lines += [f"- {its[-1].time:%Y-%m-%d}, {inline(source)}", *(quote.line for quote in its)]
    return framed("\n".join([*lines, _FOOTING]))
