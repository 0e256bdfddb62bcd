from dataclasses import dataclass
from typing import Literal

State = Literal["ok", "warning", "broken"]


@dataclass(frozen=True, slots=True)
class Check:
    """One link that `doctor` tried."""

    part: str
    """`backstory`, or a client's name."""
    subject: str
    state: State
    message: str
    cure: str = ""
