"""Dreaming with the user's language model. Import this only where `settings.language_model` is set.

    dreamer = Dreamer(store, caller, settings.language_model, folder, steering=prompt, stopped=event.is_set)
    dreamer.estimate(sessions)              # calls nothing; `str` of it is a sentence to show first
    for reading in dreamer.read(sessions):  # before the snapshot is taken; it keeps its own observations
        ...                                 # a point to report progress at
    dreamer.extraction                      # a step, after dream.corrections
    dreamer.with_pages(themes.STEP)         # a step, in place of dream.themes
    dreamer.waiting, dreamer.usage.total    # once the steps have run, or were cancelled

A session in `waiting` must not be marked as dreamed, and the next brief should give its reason.

For any other structured call: `Asker(settings.language_model, folder).ask(system, text, Shape)`.
"""

from backstory.dream.language.asking import Asker
from backstory.dream.language.dreamer import Dreamer, Estimate
from backstory.dream.language.provider import NoAnswer, Usage
from backstory.dream.language.reading import Reading

__all__ = ["Asker", "Dreamer", "Estimate", "NoAnswer", "Reading", "Usage"]
