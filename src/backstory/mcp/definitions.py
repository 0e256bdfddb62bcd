"""What every set of tools shares: short definitions, and errors that reach the model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import Tool, ToolAnnotations

from backstory.model.errors import BackstoryError
from backstory.version import __version__

READS = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(destructive_hint=False)
DESTROYS = ToolAnnotations(destructive_hint=True)


class TerseServer(MCPServer):
    def __init__(self, name: str, instructions: str) -> None:
        super().__init__(name, version=__version__, instructions=instructions, log_level="WARNING")

    def offer(
        self, annotations: ToolAnnotations, meta: dict[str, Any] | None = None
    ) -> Callable[[Callable[..., str]], Callable[..., str]]:
        """Make a function a tool, which answers in plain text and tells its errors."""
        register = self.tool(annotations=annotations, meta=meta, structured_output=False)
        return lambda function: register(errors_told()(function))

    async def list_tools(self) -> list[Tool]:
        return [
            tool.model_copy(update={"input_schema": _terse(tool.input_schema)})
            for tool in await super().list_tools()
        ]


def _terse(schema: dict[str, Any]) -> dict[str, Any]:
    """Drop the titles, and the null that an optional argument may be: together half of the bytes."""
    properties = {}
    for name, field in schema["properties"].items():
        field = field | field.get("anyOf", [{}])[0]
        properties[name] = {
            key: value for key, value in field.items() if key not in ("title", "anyOf") and value is not None
        }
    return {key: value for key, value in schema.items() if key != "title"} | {"properties": properties}


@contextmanager
def errors_told() -> Iterator[None]:
    """The SDK hides the text of any other exception."""
    try:
        yield
    except BackstoryError as error:
        raise ToolError(str(error)) from None
