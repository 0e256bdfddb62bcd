"""Sum a piece of work up in a line: its largest changes, in the words of those who made them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from backstory.dream.reports import CHANGE, plain_words
from backstory.dream.themes.accounts import Account
from backstory.dream.themes.deeds import Cited, Deed
from backstory.recall.briefs.prose import clipped, sentences
from backstory.recall.relevance import subject_words

LONGEST, LONGEST_PART, MOST_PARTS = 300, 130, 4
_POLITE = re.compile(
    r"^(?:(?:ok|now|also|please|let's|(?:can|could) (?:you|we)|i'd like (?:us )?to)\b\W*)+", re.I
)
# A line that speaks to somebody, leans on the one before, or only looks at the work says nothing in an index.
_TALK = re.compile(
    r"[?:…]$|\b(?:i|me|my|we|you|this|these|them)\b"
    r"|^(?:also|and|but|do|is|here|it|no|so|that|then|yes|if|what|how|why|where)\b"
    r"|^(?:(?:re)?check|review|look|take a look|run|explain|tell|search)\b",
    re.IGNORECASE,
)
_ASIDE = re.compile(
    r" \([^()]*\)|^(?:`[^`]+`:|(?!Before)[A-Z][\w ]{2,20}:) | (?:in|at) `?[\w/.-]+\.\w{1,4}\b[`:\d-]*"
)
_TELLS = re.compile(f"{CHANGE.pattern}|^(?:solution|fix): ", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r"[:;] | [-—] |,? (?:so|instead of|rather than|because|which|while|by \w+ing) |, (?:and|but) "
)


@dataclass(frozen=True, slots=True)
class _Part:
    text: str
    turn: str
    session: str
    size: float
    aim: str


def summary_of(accounts: Sequence[Account]) -> tuple[str, list[str]] | None:
    """Return the text, and the turns that it rests on."""
    parts, chosen = _chosen(accounts)
    if chosen and chosen[0].aim and len(chosen) == 1:  # a plan's title alone would repeat the theme's name
        aim = clipped(_ASIDE.sub("", chosen[0].aim), LONGEST).rstrip(".")
        return f"{chosen[0].text}: {aim}", [chosen[0].turn]
    said = [part.text for part in parts if part in chosen] + ["and more"] * (len(parts) > len(chosen))
    return ("; ".join(said), [part.turn for part in chosen]) if chosen else None


def size_told(account: Account) -> float:
    """How much of a session's work its summary would tell of."""
    return sum(part.size for part in _chosen([account])[1])


def _chosen(accounts: Sequence[Account]) -> tuple[list[_Part], list[_Part]]:
    """Return all that could be said, in order, and what is."""
    parts = [part for account in accounts for deed in account.main_deeds for part in _parts(account, deed)]
    chosen: list[_Part] = []
    while len(chosen) < MOST_PARTS and (fitting := [part for part in parts if _fits(part, chosen)]):
        # Each session has its say before any has a second of the same size.
        chosen.append(
            max(fitting, key=lambda one: one.size / (1 + sum(one.session == it.session for it in chosen)))
        )
    return parts, chosen


def _fits(part: _Part, chosen: Sequence[_Part]) -> bool:
    words = subject_words(part.text).keys()
    is_new = all(3 * len(words & subject_words(one.text).keys()) < 2 * len(words) for one in chosen)
    return is_new and sum(len(one.text) for one in [part, *chosen]) <= LONGEST


def _parts(account: Account, deed: Deed) -> Iterator[_Part]:
    lines = deed.headlines or list(_headlines(deed))[:1]
    aim = "" if deed.commits else deed.aim
    for text, id in lines:
        if not text.strip():
            continue
        opening = text[0].upper() if text.split()[0].isalpha() else text[0]
        yield _Part(opening + text[1:].rstrip("."), id, account.session.key, deed.size / len(lines), aim)


def _headlines(deed: Deed) -> Iterator[Cited]:
    """The best first."""
    offers = (
        [(one, deed.reached[1]) for one in sentences(deed.reached[0]) if _TELLS.search(one)]
        if deed.reached
        else []
    )
    # How it behaves now tells more than what was done to the code.
    offers.sort(key=lambda offer: " now " not in offer[0] or len(plain_words(offer[0])) < 4)
    if deed.asked and deed.edits:
        asked = sentences(deed.asked[0])[0]
        order = _POLITE.sub("", asked)
        offers.append((order if order == asked else order.rstrip("? "), deed.asked[1]))
    for sentence, id in offers:
        text = _ASIDE.sub("", sentence).strip()
        if len(text) > LONGEST_PART:
            text = text[
                : max((end.start() for end in _CLAUSE_END.finditer(text, 0, LONGEST_PART)), default=None)
            ]
        is_whole = len(text) <= LONGEST_PART and text.count("`") % 2 == 0
        if is_whole and len(plain_words(text)) > 1 and not _TALK.search(text):
            yield text, id
