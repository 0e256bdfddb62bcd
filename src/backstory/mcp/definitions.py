"""What every set of tools shares: short definitions, and errors that reach the model."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool, ToolAnnotations

from backstory.model.errors import BackstoryError
from backstory.model.wording import shortened
from backstory.version import __version__

READS = ToolAnnotations(read_only_hint=True)
ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False)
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

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        """The SDK drops unknown arguments. Clients add some of their own, so only what destroys refuses."""
        tool = next((one for one in await super().list_tools() if one.name == name), None)
        if tool is None or arguments.keys() <= (known := tool.input_schema["properties"]).keys():
            return await super().call_tool(name, arguments, context)
        unknown = shortened(", ".join(field for field in arguments if field not in known))
        fault = f"{name} has no argument {unknown}. It takes: {', '.join(known) or 'none'}."
        if tool.annotations == DESTROYS:
            raise ToolError(f"{fault} Nothing was done.")
        result = await super().call_tool(name, arguments, context)
        if isinstance(result, CallToolResult):
            result.content.append(TextContent(text=f"{fault} The rest was done as asked."))
        return result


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
