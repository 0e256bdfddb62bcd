"""Notes from what was explained: a fault and its fix, the reason for a design, how the code works."""

from collections.abc import Iterator, Sequence

from backstory.dream.explanations.in_answers import in_answers
from backstory.dream.explanations.in_commits import in_commits
from backstory.dream.explanations.in_prompts import in_prompts
from backstory.dream.explanations.in_replies import in_replies
from backstory.dream.saved import citing
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.results import Session, StoredTurn
from backstory.store.observations import observed

NAME = "explanations"
_REASONS = {
    "lesson": "A fault was explained and fixed.",
    "decision": "A choice of design was stated.",
    "fact": "A question about the code was answered.",
}


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    for find in (in_commits, in_replies, in_prompts, in_answers):
        for one in find(session, turns):
            data = {"kind": one.kind, "text": one.text, "turns": one.turns}
            yield Observation(NAME, dreamed_id(NAME, one.identity), one.turns[0], data)


def propose(snapshot: Snapshot) -> Iterator[Change]:
    keys = [session.key for session in snapshot.sessions]
    for one in observed(snapshot.connection, snapshot.caller, NAME, sessions=keys):
        yield Change(
            *("add", one.key, _REASONS[one.data["kind"]]),
            citing(one.data["turns"]),
            kind=one.data["kind"],
            text=one.data["text"],
            project=one.project,
            valid_from=one.time,
        )


STEP = Step(NAME, propose, observe)
