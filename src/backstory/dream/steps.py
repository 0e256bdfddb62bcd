"""The steps of a dream, in their order."""

from backstory.dream.step import Step

EXTRACTING: tuple[Step, ...] = ()
"""These find notes in sessions. A language model's step comes after them."""
TIDYING: tuple[Step, ...] = ()
"""These work on the notes, and on what the steps before them propose."""
