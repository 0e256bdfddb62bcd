from backstory.settings.section import Section


class Dreaming(Section):
    """When and how memory is tidied: `[dream]`."""
