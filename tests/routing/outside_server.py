"""A real MCP server with search tools of many shapes and tempers. Run as a script, it serves stdio."""

import json
import os
import subprocess
import sys

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ImageContent, ToolAnnotations


def build(heard):
    server = MCPServer("wiki", log_level="CRITICAL")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def search(query: str) -> list[dict]:
        heard.append(query)
        return [{"title": f"Page {n}", "text": "on refunds", "url": f"wiki/{n}"} for n in range(1, 100)]

    @server.tool()
    def query_documents(collection: str, query_texts: list[str], n_results: int = 5) -> str:
        heard.append((collection, query_texts, n_results))
        return json.dumps({"ids": [["a", "b"]], "documents": [["Alpha", "Beta"]], "distances": [[0.1, 0.2]]})

    @server.tool(structured_output=False)
    def echo(query: str, answer: str) -> str:
        return answer

    @server.tool(structured_output=False)
    def flood(query: str) -> str:
        return "word " * 1_000_000

    @server.tool(structured_output=False)
    def draw(query: str):
        return ImageContent(data="AAAA", mime_type="image/png")

    @server.tool()
    def refuse(query: str, why: str) -> str:
        raise ToolError(why)

    @server.tool()
    async def hang(query: str) -> str:
        while "released" not in heard:
            await anyio.sleep(0.05)
        return "late"

    @server.tool(annotations=ToolAnnotations(read_only_hint=False))
    def delete_page(query: str) -> str:
        return "deleted"

    @server.tool()
    def describe(query: str) -> dict:
        """Start a child that outstays the server, and tell what the server was given."""
        child = subprocess.Popen(["/bin/sleep", "300"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        given = {name: os.environ.get(name) for name in ("WIKI_TOKEN", "OTHER_TOKEN", "BACKSTORY_AS_SOURCE")}
        told = [os.getpid(), child.pid, os.getcwd(), given]  # noqa: PTH109
        with open(sys.argv[1], "w", encoding="utf-8") as file:  # noqa: PTH123
            json.dump(told, file)
        return {"text": f"The token is {given['WIKI_TOKEN']} here"}

    return server


if __name__ == "__main__":
    build([]).run()
