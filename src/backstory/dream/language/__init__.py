"""Dreaming with the user's language model. Import this only where `settings.language_model` is set.

    dreamer = Dreamer(settings.language_model, folder, keep, steering=prompt, stopped=event.is_set)
    dreamer.estimate(jobs)              # calls nothing; `str` of it is a sentence to show first
    for reading in dreamer.read(jobs):  # before the snapshot is taken
        ...                             # a point to report progress at
    dreamer.extraction                  # a step, after dream.corrections
    dreamer.with_pages(themes.STEP)     # a step, in place of dream.themes
    dreamer.waiting, dreamer.usage.total  # once the steps have run, or were cancelled

A session in `waiting` must not be marked as dreamed, and the next brief should give its reason.

For any other structured call: `Asker(settings.language_model, folder).ask(system, text, Shape)`.
"""

from backstory.dream.language.asking import Asker
from backstory.dream.language.dreamer import KINDS, Dreamer, Estimate
from backstory.dream.language.provider import NoAnswer, Usage
from backstory.dream.language.reading import Job, Reading

__all__ = ["KINDS", "Asker", "Dreamer", "Estimate", "Job", "NoAnswer", "Reading", "Usage"]
