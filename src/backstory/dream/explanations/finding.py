"""Something that an agent explained, and how its note reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backstory.dream.shell import portable
from backstory.model.results import Session, StoredTurn


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["lesson", "decision", "fact"]
    identity: str
    """The same wherever it is found again, and whatever its project is called by then."""
    text: str
    turns: Sequence[str]


def written(session: Session, title: str, event: str, turn: StoredTurn, *paragraphs: str) -> str:
    """It says where and when, since the code moves on and a note is read far from its session."""
    place = f" in {session.project}" if session.project else ""
    heading = f"{title} ({event}{place} on {turn.time:%Y-%m-%d})"
    return portable("\n\n".join(filter(None, [heading, *paragraphs])), session)
