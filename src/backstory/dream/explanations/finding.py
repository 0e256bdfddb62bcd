"""Something that an agent explained, and how its note reads."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from backstory.dream.shell import portable
from backstory.model.results import Session, StoredTurn

HEADING = re.compile(
    r" \((?:committed|fixed|answered|required by the user)(?: in .+)? on \d{4}-\d\d-\d\d\)$", re.M
)
_SYMBOL = re.compile(
    r"\b[A-Za-z][A-Za-z\d]*?(?:[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}|_[A-Za-z])\w*|(?<![\w-])--[a-z][\w-]+"
)


@dataclass(frozen=True, slots=True)
class Finding:
    kind: Literal["lesson", "decision", "fact"]
    identity: str
    """The same wherever it is found again, and whatever its project is called by then."""
    text: str
    turns: Sequence[str]
    stands: bool = True
    """False once its session has taken it back. An earlier dream may have made its note by then."""


def symbols_in(text: str) -> set[str]:
    """The identifiers and long options, which no sentence has by chance."""
    return set(_SYMBOL.findall(text))


def written(session: Session, title: str, event: str, turn: StoredTurn, *paragraphs: str) -> str:
    """It says where and when, since the code moves on and a note is read far from its session."""
    place = f" in {session.project}" if session.project else ""
    heading = f"{title} ({event}{place} on {turn.time:%Y-%m-%d})"
    return portable("\n\n".join(filter(None, [heading, *paragraphs])), session)
