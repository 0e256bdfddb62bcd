"""What a passage is like, whatever its subject. The cues are English; other text simply has none."""

import re
import string
from enum import IntFlag


class Trait(IntFlag):
    ASKS = 1
    ENDS_ASKING = 2
    DATED = 4
    FIRST_PERSON = 8
    CHANGE = 16


_DATE_CUES = """
yesterday,today,tonight,tomorrow,ago,recently,monday,tuesday,wednesday,thursday,friday,saturday,sunday,january,
february,march,april,june,july,august,september,october,november,december,last night,this morning,last week,
last weekend,last month,last year,last summer,last winter,last spring,next week,next month,next year,
this week,this weekend,this month,this year,past week,past month,past year,few weeks,few months,few days
"""
_CHANGE_CUES = """
now,no longer,no more,anymore,any more,these days,instead,rather than,is gone,took over,shut down,switched,
migrated,replaced,changed,moved,upgraded,downgraded,updated,renamed,raised,lowered,increased,reduced,bumped,
extended,ported,dropped,stopped,removed,retired,deprecated,reverted,swapped,cancelled,rewrote,rewritten
"""


class _Cues:
    """Words and pairs of words. A set finds them far sooner than a pattern of alternatives."""

    def __init__(self, listed: str) -> None:
        self.all = [cue.strip() for cue in listed.split(",")]
        self._words = frozenset(cue for cue in self.all if " " not in cue)
        self._pairs = [(cue.split()[1], cue) for cue in self.all if " " in cue]

    def stand_in(self, text: str, words: set[str]) -> bool:
        return not words.isdisjoint(self._words) or any(
            end in words and cue in text for end, cue in self._pairs
        )


_YEARS = ",".join(map(str, range(1950, 2100)))
_CHANGE = _Cues(_CHANGE_CUES)
_CUES = {
    Trait.DATED.value: _Cues(f"{_DATE_CUES},{_YEARS}"),
    Trait.FIRST_PERSON.value: _Cues("i,my,we,our"),
    Trait.CHANGE.value: _CHANGE,
}
_TO_SPACES = bytes.maketrans(string.punctuation.encode(), b" " * len(string.punctuation))
_ASKS = re.compile(r"\?(?:\s|$)")

CHANGE = re.compile(rf"\b(?:{'|'.join(_CHANGE.all)})\b", re.IGNORECASE)


def traits_of(text: str) -> int:
    text = text.lower().replace("？", "? ")
    words = set(text.encode("ascii", "replace").translate(_TO_SPACES).decode().split())
    traits = sum(trait for trait, cues in _CUES.items() if cues.stand_in(text, words))
    if _ASKS.search(text):
        traits |= Trait.ASKS | Trait.ENDS_ASKING * text.rstrip().endswith("?")
    return int(traits)
