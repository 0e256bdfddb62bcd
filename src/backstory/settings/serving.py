from typing import Annotated

from pydantic import Field

from backstory.settings.section import Section

Positive = Annotated[int, Field(gt=0)]


class Serving(Section):
    """What `backstory serve` listens on and allows: `[server]`."""

    host: Annotated[str, Field(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8765
    url: Annotated[str, Field(pattern=r"^https?://[\w.:\[\]-]+/?$")] | None = None
    """Where clients reach it, if that is behind a proxy."""
    names: tuple[str, ...] = ()
    """Other host names by which clients may reach it."""
    requests_per_minute: Annotated[int, Field(ge=0)] = 6000
    """For each key, on each replica. 0 lifts the limit."""
    body_megabytes: Positive = 32
    import_megabytes: Positive = 1024
    batch: Positive = 10_000
    """The most turns, or other items of one list, in a request."""
