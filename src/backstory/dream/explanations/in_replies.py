"""A fault whose cause an agent stated outright, and whose fix then passed."""

import re
from collections.abc import Iterator, Sequence

from backstory.dream.commits import message_of
from backstory.dream.exchanges import Turns, exchanges_of
from backstory.dream.explanations.finding import Finding, written
from backstory.dream.prose import CODE_NAME
from backstory.dream.reports import DID, plain_words, statements
from backstory.dream.shell import went_well
from backstory.model.results import Session, StoredTurn
from backstory.recall.command_lines import only_looks
from backstory.recall.relevance import subject_words

_READ, _LEAST_WORDS = 3000, 7
_DIAGNOSIS = re.compile(
    r"(?:the (?:\w+ )?(?:issue|problem|cause|bug) (?:is|was) that|.{0,60}\bfail\w* because"
    r"|(?P<label>problem|issue|bug|root cause):) (?P<cause>.+)",
    re.IGNORECASE,
)
_REMEDY = re.compile(r"(?:fix|solution): (.+)", re.IGNORECASE)
_BECAUSE = re.compile(r"\b(?:because|which|so|causing|since)\b")
# In the present tense: it will be so tomorrow, unlike a slip in the code being written.
_LIMIT = re.compile(
    r"\b(?:(?:does|do)(?:n['’]t| not) (?:support|respect|honou?r|allow|accept|follow|preserve|work with)"
    r"|(?:is|are)(?:n['’]t| not) (?:supported|allowed|a valid)|only (?:supports|accepts|allows)"
    r"|(?:breaks|violates) the .{1,30} contract)\b"
)


def in_replies(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Finding]:
    # What a later commit message leaves out was a detour, and the rest it tells better.
    told = [at for at, turn in enumerate(turns) if (message := message_of(turn)) and message[1]]
    untold = {turn.id for turn in turns[max(told, default=-1) + 1 :]}
    for exchange in exchanges_of([turn for turn in turns if not turn.thread]):
        if (passed := _pass_after_edits(exchange)) and (found := _cause_and_cure(exchange)):
            cause, cure, cited = found
            if CODE_NAME.search(f"{cause} {cure}"):  # or else nobody could find what it speaks of
                text = written(session, cause.rstrip("."), "fixed", passed, f"The fix: {cure}")
                yield Finding(
                    "lesson", cause, text, [*cited, passed.id], stands={*cited, passed.id} <= untold
                )


def _pass_after_edits(exchange: Turns) -> StoredTurn | None:
    edits = [at for at, turn in enumerate(exchange) if turn.form == "edit"]
    after = exchange[edits[-1] :] if edits else []
    runs = [turn for turn in after if turn.form == "command" and not only_looks(turn.text)]
    return runs[-1] if runs and went_well(runs[-1]) else None


def _cause_and_cure(exchange: Turns) -> tuple[str, str, list[str]] | None:
    replies = [turn for turn in exchange if turn.form == "reply"]
    said = [(one, turn.id) for turn in replies for one in statements(turn.text[:_READ])]
    for at, (sentence, id) in enumerate(said):
        if (
            not (found := _DIAGNOSIS.match(sentence))
            or len(plain_words(cause := found["cause"])) < _LEAST_WORDS
        ):
            continue
        for number, (later, its_id) in enumerate(said[at + 1 : at + 6]):
            if found["label"] and not number and _BECAUSE.search(cause) and (remedy := _REMEDY.match(later)):
                return cause, remedy[1], [id, its_id]
            if (
                _LIMIT.search(cause)
                and DID.match(later)
                and subject_words(cause).keys() & subject_words(later).keys()
            ):
                return cause, later, [id, its_id]
    return None
