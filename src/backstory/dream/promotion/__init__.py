"""Propose what has proved itself for a wider place. Every proposal waits for the person."""

from collections.abc import Iterator

from backstory.dream.promotion import procedures
from backstory.dream.promotion.proven import conventions, rules
from backstory.dream.step import Snapshot, Step
from backstory.model.changes import Change


def propose(snapshot: Snapshot) -> Iterator[Change]:
    yield from rules(snapshot)
    yield from conventions(snapshot)
    yield from procedures.skills(snapshot)


STEP = Step("promotion", propose, procedures.observe)
