"""Dreaming with the user's language model. Import this only where `settings.language_model` is set."""

from backstory.dream.language.asking import Asker
from backstory.dream.language.dreamer import Dreamer
from backstory.dream.language.provider import NoAnswer, Usage

__all__ = ["Asker", "Dreamer", "NoAnswer", "Usage"]
