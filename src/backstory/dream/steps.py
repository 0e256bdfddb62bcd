"""The steps of a dream, in their order."""

from typing import TYPE_CHECKING

from backstory.dream import (
    archiving,
    commands,
    corrections,
    dates,
    duplicates,
    explanations,
    lessons,
    promotion,
    themes,
)
from backstory.dream.step import Step

if TYPE_CHECKING:
    from backstory.dream.language import Dreamer


def in_order(model: "Dreamer | None") -> list[Step]:
    """Notes are first found, then tidied, and then grouped."""
    return [
        lessons.STEP,
        explanations.STEP,
        commands.STEP,
        corrections.STEP,
        *([model.extraction] if model else []),
        duplicates.STEP,
        dates.STEP,
        archiving.STEP,
        model.with_pages(themes.STEP) if model else themes.STEP,
        promotion.STEP,
    ]
