"""Lessons from a fault that an agent explained and fixed: what went wrong, why, and what was done."""

from collections.abc import Iterator, Sequence

from backstory.dream.explanations.in_commits import in_commits
from backstory.dream.explanations.in_replies import in_replies
from backstory.dream.saved import citing
from backstory.dream.step import Observation, Snapshot, Step
from backstory.model.changes import Change, dreamed_id
from backstory.model.results import Session, StoredTurn
from backstory.store.observations import observed

NAME = "explanations"


def observe(session: Session, turns: Sequence[StoredTurn]) -> Iterator[Observation]:
    for identity, text, cited in [*in_commits(session, turns), *in_replies(session, turns)]:
        yield Observation(NAME, dreamed_id(NAME, identity), cited[0], {"text": text, "turns": cited})


def propose(snapshot: Snapshot) -> Iterator[Change]:
    keys = [session.key for session in snapshot.sessions]
    for one in observed(snapshot.connection, snapshot.caller, NAME, sessions=keys):
        yield Change(
            *("add", dreamed_id(NAME, one.project, one.key), "A fault was explained and fixed."),
            citing(one.data["turns"]),
            kind="lesson",
            text=one.data["text"],
            project=one.project,
            valid_from=one.time,
        )


STEP = Step(NAME, propose, observe)
