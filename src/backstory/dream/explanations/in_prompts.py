"""How a person said that the product must behave, where the work that followed made it so."""

import re
from collections.abc import Iterator, Sequence

from backstory.dream.exchanges import exchanges_of, is_undone
from backstory.dream.explanations.finding import Finding, written
from backstory.dream.prose import masked
from backstory.dream.reports import reached_in
from backstory.dream.runs import GUESS
from backstory.model.results import Session, StoredTurn
from backstory.recall.briefs.prose import without_links
from backstory.recall.relevance import subject_words

_LONGEST, _LEAST_SUBJECT_WORDS, _SOON = 450, 4, 5
# What "you" or "we" should do is an instruction to the agent, and may only become a rule.
_SUBJECT = r"(?!(?:i|you|we|it|this|that|they|these|there|the agent|if|why|what)\b)(?:[^\s,:]+ ){1,4}"
_REQUIRES = re.compile(
    rf"{_SUBJECT}(?:should|must) (?:always|never|not|only)\b|I want {_SUBJECT}to (?:always|never|not|only)\b",
    re.IGNORECASE,
)
_FOR_NOW = re.compile(r"\b(?:for now|today|this time|yet)\b|\?\Z", re.IGNORECASE)


def in_prompts(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Finding]:
    if session.interactive is False or session.parent:
        return
    exchanges = exchanges_of([turn for turn in turns if not turn.thread])
    for at, exchange in enumerate(exchanges):
        asked, later = exchange[0], exchanges[at + 1 :]
        if asked.form != "prompt" or not (said := _requirement(asked.text)):
            continue
        is_built = any(turn.form == "edit" for its in exchanges[at : at + _SOON] for turn in its)
        if is_built:
            edits = any(turn.form == "edit" for turn in exchange)
            done = reached_in(session, exchange, ()) if edits else None
            text = written(
                session,
                f"“{said}”",
                "required by the user",
                asked,
                f"Done at the time: {done[0]}" if done else "",
            )
            cited = [asked.id, *(done[1:] if done else ())]
            yield Finding("decision", said, text, cited, stands=not is_undone(said, later))


def _requirement(prompt: str) -> str | None:
    said = without_links(prompt[: 4 * _LONGEST]).strip()
    if len(said) > _LONGEST or "\n" in said or not _REQUIRES.match(masked(said)):
        return None
    is_firm = not (GUESS.search(said) or _FOR_NOW.search(said))
    return " ".join(said.split()) if is_firm and len(subject_words(said)) >= _LEAST_SUBJECT_WORDS else None
