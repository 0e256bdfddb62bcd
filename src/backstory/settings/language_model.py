from backstory.settings.section import Section


class LanguageModel(Section):
    """The language model that a dream may call: `[language_model]`."""
