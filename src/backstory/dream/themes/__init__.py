"""Group sessions and notes by the piece of work."""

from backstory.dream.step import Step
from backstory.dream.themes.cues import observe
from backstory.dream.themes.proposing import propose

STEP = Step("themes", propose, observe)
