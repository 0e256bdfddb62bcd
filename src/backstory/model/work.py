"""What reporting on work returns."""

from dataclasses import dataclass

from backstory.model.notes import Note


@dataclass(frozen=True, slots=True)
class Standing:
    id: str
    standing: float
    """The sum of its outcomes."""
    failing: bool
    """It keeps failing, and is no longer offered unasked."""


@dataclass(frozen=True, slots=True)
class WrapUp:
    session: str | None
    """The key of the session that holds it."""
    notes: tuple[Note, ...]
