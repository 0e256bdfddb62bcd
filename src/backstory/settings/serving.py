from backstory.settings.section import Section


class Serving(Section):
    """What `backstory serve` listens on and allows: `[server]`."""
