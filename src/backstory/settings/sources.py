from typing import Annotated, Self

from pydantic import Field, JsonValue, model_validator

from backstory.model.locations import PRIVATE
from backstory.settings.section import Section


class Source(Section):
    """Another MCP server's search tool. `backstory sources add` writes this, and saves its tokens apart."""

    command: tuple[Annotated[str, Field(pattern=r"^[^\x00]*$")], ...] = Field(default=(), repr=False)
    """The program that serves it on stdio, and its arguments."""
    url: Annotated[str, Field(pattern=r"^https?://[^\s@/]+(/\S*)?$")] | None = Field(default=None, repr=False)
    tool: str = "search"
    query_argument: str = "query"
    query_is_list: bool = False
    arguments: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    """What the tool is given besides the query."""
    seconds: Annotated[float, Field(gt=0, le=120)] = 10
    stores: tuple[str, ...] = (PRIVATE,)
    """The stores whose searches ask it."""
    agents: tuple[str, ...] = ()
    """The roles whose searches ask it, besides those with no role."""

    @model_validator(mode="after")
    def _is_in_one_place(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("a source takes either a `command` or a `url`")
        return self
