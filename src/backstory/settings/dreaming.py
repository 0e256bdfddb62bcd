from typing import Annotated

from pydantic import Field

from backstory.settings.section import Section


class Dreaming(Section):
    """When and how memory is tidied: `[dream]`."""

    automatic: bool = True
    """Whether the idle resident dreams."""
    every_hours: Annotated[float, Field(gt=0, le=24 * 365)] = 24
    quiet_seconds: Annotated[float, Field(gt=0)] = 300
    """How long the resident must have had no request."""
    use_model: bool = True
    """Whether an unattended dream calls the `[language_model]`, where there is one."""
    questions: Annotated[str, Field(pattern=r"^[^\x00]+$")] | None = None
    """A file for `backstory eval`, on which an unattended dream must do no worse."""
