"""What a passage is like, whatever its subject. The cues are English; other text simply has none."""

import re
from enum import IntFlag


class Trait(IntFlag):
    ASKS = 1
    ENDS_ASKING = 2
    DATED = 4
    FIRST_PERSON = 8
    CHANGE = 16


_ASKS = re.compile(r"\?(?:\s|$)|？")
_DATED = re.compile(
    r"\b(?:yesterday|today|tonight|tomorrow|ago|recently|(?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|(?:last|next|this|past) (?:few |couple of )?(?:night|morning|week|month|year|summer|winter|spring)"
    r"|january|february|march|april|june|july|august|september|october|november|december|(?:19|20)\d\d\b)"
)
CHANGE = re.compile(
    r"\b(?:now|no (?:longer|more)|any ?more|these days|instead|rather than|is gone|took over|shut down"
    r"|(?:switch|migrat|replac|chang|mov|upgrad|downgrad|updat|renam|rais|lower|increas|reduc|bump|extend|port"
    r"|dropp|stopp|remov|retir|deprecat|revert|swapp)ed|rewr(?:ote|itten))\b",
    re.IGNORECASE,
)
_FIRST_PERSON = re.compile(r"\b(?:i|my|we|our)\b")


def traits_of(text: str) -> int:
    text = text.lower()
    return (
        bool(_ASKS.search(text)) * Trait.ASKS.value
        | text.rstrip().endswith(("?", "？")) * Trait.ENDS_ASKING.value
        | bool(_DATED.search(text)) * Trait.DATED.value
        | bool(_FIRST_PERSON.search(text)) * Trait.FIRST_PERSON.value
        | bool(CHANGE.search(text)) * Trait.CHANGE.value
    )
