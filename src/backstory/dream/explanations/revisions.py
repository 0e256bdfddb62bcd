"""Later work that takes back or corrects what a note says, and the lines that tell of it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import inf

from backstory.dream.commits import is_upkeep, message_of, only_tidies, unlabelled
from backstory.dream.exchanges import exchanges_of
from backstory.dream.explanations.finding import symbols_in
from backstory.dream.explanations.in_commits import HARM, ONLY_REPORTS, told_in
from backstory.dream.shell import portable, went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import CUT, clipped, leading, sentences, without_links, without_markup
from backstory.recall.relevance import subject_words

_LONGEST_PROMPT, _MOST_PASSAGES, _QUOTED = 600, 12, 420
_MOST_TERMS, _LONG_WORD, _LEAST_WORDS, _SYMBOL_WORTH = 30, 7, 4, 3
_TAKES_BACK = re.compile(
    r"\b(?:previous(?:ly)?|used to|no (?:longer|more)|(?:was|were) \w+ing|(?:was|were) (?:too |over-)\w+"
    r"|renam\w+|revert\w*|relax\w*|now (?:accept|allow|tolerate)s?)\b"
    r"|(?:^|\. )\W{0,20}(?:drop|remove|delete|replace|lower|raise|stop)s? ",
    re.IGNORECASE,
)
_ORDERS_OUT = re.compile(
    r"(?:^|[.!] )(?:(?:please|now|for now|let's|also|ok|actually),? )*"
    r"(?:remove|delete|drop|revert|undo|get rid of|do away with|stop using) (?P<what>[^\n]+?)(?=[.,!] |$)",
    re.IGNORECASE | re.MULTILINE,
)
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|_")


@dataclass(frozen=True, slots=True)
class Revision:
    subject: str
    """That of a commit. A prompt has none."""
    passages: Sequence[str]
    """Those that say what is no longer so."""

    @property
    def terms(self) -> list[str]:
        text = "\n".join(self.passages)
        return [*sorted(symbols_in(text))[:_MOST_TERMS], *_long_words(text)]


def terms_of(note: str) -> list[str]:
    """What a note is looked up by. A person's requirement may name no code."""
    return [*sorted(symbols_in(note))[:_MOST_TERMS], *(_long_words(note) if _is_required(note) else ())]


def revisions_in(session: Session, turns: Sequence[StoredTurn]) -> Iterator[tuple[str, Revision]]:
    """Each with its turn's id."""
    for turn in turns:
        if (message := message_of(turn)) and went_well(turn) and (passages := _passages(*message)):
            yield turn.id, Revision(unlabelled(message[0]), [portable(one, session) for one in passages])
    if session.interactive is False or session.parent:
        return
    for asked, *rest in exchanges_of([turn for turn in turns if not turn.thread]):
        if asked.form == "prompt" and len(asked.text) <= _LONGEST_PROMPT:
            said = " ".join(portable(without_links(asked.text), session).split())
            if _ORDERS_OUT.search(said) and any(turn.form == "edit" for turn in rest):
                yield asked.id, Revision("", [said])


def _passages(subject: str, body: Sequence[str]) -> list[str]:
    told = [line for one in told_in(body) for line in one.splitlines()]
    if not told or is_upkeep(subject) or ONLY_REPORTS.match(unlabelled(subject)):
        return []
    fault = told[:1] if HARM.search(f"{subject} {told[0]}") else []
    if only_tidies(subject) and not _TAKES_BACK.match(unlabelled(subject)):
        return fault
    return list(dict.fromkeys([*fault, *filter(_TAKES_BACK.search, told)]))[:_MOST_PASSAGES]


def bearing(revision: Revision, note: str) -> tuple[float, str] | None:
    """How closely it bears on the note, and what it says. None if it is about something else."""
    if not revision.subject:
        [said] = revision.passages
        return (inf, f"the user asked: “{said}”") if _removes_part_of(said, note) else None
    words, symbols = subject_words(note).keys(), symbols_in(note)

    def shared(text: str) -> int:
        return len(words & subject_words(text).keys())

    if _is_required(note) and not symbols:
        least = max(_LEAST_WORDS, len(words) / 3)
        close = [one for one in revision.passages if _TAKES_BACK.search(one) and shared(one) >= least]
    else:
        # A symbol alone is not enough: much is changed around a function that stays as it was.
        whole = "\n".join([revision.subject, *revision.passages])
        is_close = symbols & symbols_in(whole) and shared(whole) >= max(_LEAST_WORDS, len(words) / 6)
        close = list(revision.passages) if is_close else []
    if not close:
        return None
    best = sorted(close, key=lambda one: -shared(one) - _SYMBOL_WORTH * len(symbols & symbols_in(one)))[:2]
    quoted = f" {CUT.strip()} ".join(_opening(one) for one in close if one in best)
    return shared(" ".join(close)), f"committed “{revision.subject}”: {quoted}"


def _opening(passage: str) -> str:
    return clipped(leading(sentences(without_markup(passage)), _QUOTED).removesuffix(CUT).strip(), _QUOTED)


def _removes_part_of(said: str, note: str) -> bool:
    removed = " ".join(found["what"] for found in _ORDERS_OUT.finditer(said))
    if symbols_in(removed):
        return bool(symbols_in(removed) & symbols_in(note))
    return bool(symbols_in(said) & symbols_in(note) and _pairs(removed) & _pairs(note))


def _is_required(note: str) -> bool:
    return note.startswith("“")


def _long_words(text: str) -> list[str]:
    return [stem for stem, word in subject_words(text).items() if len(word) >= _LONG_WORD][:_MOST_TERMS]


def _pairs(text: str) -> set[tuple[str, str]]:
    """Neighbouring telling words, also inside an identifier."""
    stems = ["".join(subject_words(word)) for word in re.findall(r"\w+", _HUMP.sub(" ", text))]
    return {pair for pair in pairwise(stems) if all(pair)}
